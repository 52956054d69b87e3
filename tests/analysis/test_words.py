from hypothesis import given
from hypothesis import strategies as st

from agentvcr_nb.analysis.words import word_diff

texts = (
    st.lists(st.sampled_from(["a", "bb", " ", " ", "\n", ". ", "1.5", "字", "long " * 200])).map("".join)
    | st.text()
)


@given(texts, texts)
def test_the_pieces_add_up_to_both_texts(a, b):
    pieces = word_diff(a, b)
    assert "".join(text for op, text in pieces if op != "added") == a
    assert "".join(text for op, text in pieces if op != "removed") == b


def test_numbers_and_phrases_change_whole():
    assert word_diff("Pay 1,200.50 very soon.", "Pay 1,200.75 rather soon.") == [
        ("same", "Pay "),
        ("removed", "1,200.50 very"),
        ("added", "1,200.75 rather"),
        ("same", " soon."),
    ]


def test_two_words_are_found_in_a_long_prompt():
    a = " ".join(f"Rule {n} holds for all orders." for n in range(5000))
    b = a.replace("Rule 70 holds", "Rule 70 fails").replace(
        "Rule 4000 holds for all", "Rule 4000 holds for no"
    )
    assert [text for op, text in word_diff(a, b) if op != "same"] == ["holds", "fails", "all", "no"]
