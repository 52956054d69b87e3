"""The quick ways to rule out a secret give what the slow way gives."""

import base64
import json
import os
import random
import string

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.secrets import shapes, sifting, text_forms
from agentvcr_nb.secrets.vault import MASK, Vault
from tests.secrets.test_text_forms import FOR_A_KEY, FOR_ANY_PASSWORD

pytestmark = pytest.mark.usefixtures("folder")

ORDINARY = [
    *(
        "",
        "a",
        "delivered",
        "2024-05-15T15:00:00",
        "credit_card_4421486",
        "mia.li3818@example.com",
        "Ångström",
    ),
    *(
        "passengers: 2",
        "the path to skip",
        "https://example.com/a%20b?page=12345678",
        "a,b\n1,2\n",
        "İstanbul",
    ),
    *(
        "max_tokens: 5",
        "password",
        "token=",
        "ls --all -p",
        "+1 415 555 0132",
        "4111 1111 1111 1111",
        "EMP-1234",
    ),
    *("\0", "\n", "x\\", "50%", "[secret:0123456789ab]EMP-77", "Bearer ", "sk-", "://", "=", "pw"),
]
MORE_FORMS = [
    *("Bearer @@", "https://a.example/?sig=@@@@", "id,pat\n1,@@\n", "password=123", '{"pwd": "@@"}', "@@"),
    *(
        "-----BEGIN PRIVATE " + "KEY-----\n@@",
        "123456789:AA" + "b" * 33,
        "abc8Q~" + "c" * 33,
        "redis-cli x -a @@",
    ),
]
PREFIXES = [prefix for shape in shapes.PREFIXED for prefix in shape.prefixes]
ALPHABETS = [string.ascii_letters + string.digits, string.ascii_uppercase + string.digits, "0123456789abcdef"]


def word(dice, lengths=(16, 32, 36, 64, 110)):
    return "".join(dice.choices(dice.choice(ALPHABETS), k=dice.choice(lengths)))


def sample(dice, used):
    """A secret in one of its forms, or one that was used before, without its name."""
    kind = dice.random()
    if kind < 0.2 and used:
        return dice.choice(used)
    if kind < 0.45:
        return (
            dice.choice(["", " ", "\\n", "\\", "%20", "x=", "a/", "é"]) + dice.choice(PREFIXES) + word(dice)
        )
    used.append(dice.choice([word(dice, (7, 9, 20)), word(dice, (20,)), "swordfish", "pässwörd-9x"]))
    text = dice.choice(FOR_ANY_PASSWORD + FOR_A_KEY + MORE_FORMS).replace("@@", used[-1], 2)
    return dice.choice([text, text, json.dumps(text), text[: dice.randrange(len(text))], text.upper()])


def run_of_base64(dice):
    return base64.b64encode(dice.randbytes(dice.randrange(1500, 9000))).decode()


def texts_of(dice):
    texts, used = [], []
    for number in range(2500):
        text = dice.choice(ORDINARY) + dice.choice(["", f"{number}", f" {word(dice)}"])
        if dice.random() < 0.08:
            text = dice.choice(["", "", text + " "]) + sample(dice, used) + dice.choice(["", "", "\n" + text])
        if dice.random() < 0.003:
            text += " " + run_of_base64(dice)
        texts.append(text)
    return list(dict.fromkeys(texts))


def running_vault():
    vault = Vault()
    vault.begin_run(object())
    vault.learn_environment({"DB_PASSWORD": "delivered"})
    return vault


@pytest.mark.parametrize("seed", range(12))
def test_the_texts_with_secrets_are_those_that_mask_changes(seed):
    if seed % 3 == 2:
        vcr.configure(mask=["email", "card", "phone"], secret_patterns=[r"^EMP-\d+$", r"\Aa\Z"])
    texts, quick, slow = texts_of(random.Random(seed)), running_vault(), running_vault()
    for text in texts:
        slow.mask(text)
    expected = {text for text in texts if slow.mask(text) != text}
    assert 50 < len(expected) < 0.8 * len(texts)
    assert quick.with_secrets(texts) == expected
    assert quick.with_secrets(set(texts)) == expected == {text for text in texts if quick.mask(text) != text}


def test_each_sample_is_sifted_out_by_its_own_look():
    """Each has a vault of its own, so no secret is known beforehand."""
    dice, found = random.Random(0), 0
    for _ in range(3000):
        text, slow, quick = sample(dice, []), Vault(), Vault()
        expected = {text} if slow.mask(text) != text else set()
        assert quick.with_secrets(["an ordinary text", text, "1, and more"]) == expected
        assert quick.learned == slow.learned
        found += len(expected)
    assert found > 1000


def test_ordinary_texts_are_not_masked_one_by_one(monkeypatch):
    vault, masked = running_vault(), []
    vault.add("api_key", "Qm7f3a9c1e5b2d8046x")
    monkeypatch.setattr(vault, "mask", lambda text: masked.append(text) or text)
    forms = "user_{}", "2024-05-15T15:00:{}", "credit_card_{}", "mia.li{}@example.com", "{} Sunset Drive"
    assert vault.with_secrets([form.format(number) for form in forms for number in range(1000)]) == set()
    assert (masked, vault.with_secrets([])) == ([], set())


def test_what_stands_in_or_around_base64_is_masked_as_ever(monkeypatch):
    dice, cases = random.Random(1), []
    for _ in range(1500):
        run, secret = run_of_base64(dice), sample(dice, [])
        known = word(dice)
        forms = [
            *(secret + run, run + secret, f"{secret} {run}", f"{run}\n{secret}", f'"{run}" {secret} "{run}"'),
            *(
                f"{run[:900]}{secret}{run[900:]}",
                f"{run[:900]}/{secret}/{run[900:]}",
                run[:900] + known + run,
            ),
            *(f"data:image/png;base64,{run}", f"data:{secret};base64,{run}", f"x={run[:900]}/{secret}{run}"),
            dice.choice(FOR_ANY_PASSWORD + FOR_A_KEY + MORE_FORMS).replace("@@", run, 1),
        ]
        cases.append((known, dice.choice(forms)))

    def masked():
        for known, text in cases:
            vault = Vault()
            vault.add("api_key", known)
            yield vault.mask(text)

    quickly = list(masked())
    assert sum(sifting.is_only_base64(text) for _, text in cases) > 150
    assert sum(bool(MASK.search(text)) for text in quickly) > 500
    monkeypatch.setattr(sifting, "is_only_base64", lambda text: False)
    assert quickly == list(masked())


def test_an_unchanged_environment_is_masked_by_what_was_learnt_since(monkeypatch):
    vault = Vault()
    monkeypatch.setenv("GREETING", "say Qm7f3a9c1e5b2d8046x to ann@example.com")
    assert vault.learn_environment(os.environ) == vault.learn_environment(os.environ)
    mask = vault.add("api_key", "Qm7f3a9c1e5b2d8046x")
    assert vault.learn_environment(os.environ)["GREETING"] == f"say {mask} to ann@example.com"
    monkeypatch.setenv("GREETING", "to ann@example.com")
    assert vault.learn_environment(os.environ)["GREETING"] == "to ann@example.com"
    vcr.configure(mask=["email"])
    assert MASK.search(vault.learn_environment(os.environ)["GREETING"])


def test_each_run_meets_the_words_of_an_unchanged_environment():
    vault = Vault()
    environment = {"DB_PASSWORD": "swordfish", "FISH": "swordfish", "DB": "mysql://a:barracuda@db", "X": "1"}
    vault.learn_environment(environment)
    for run in range(3):
        vault.begin_run(run)
        masked = vault.learn_environment(environment)
        assert [name for name, value in masked.items() if not MASK.search(value)] == ["X"]
        assert MASK.fullmatch(vault.mask("swordfish")) and MASK.search(vault.mask("a barracuda"))
        vault.end_run(run)
        assert vault.mask("a barracuda") == "a barracuda"


def test_a_long_text_has_the_findings_of_a_short_one(monkeypatch):
    dice = random.Random(2)
    texts = ["\n".join(sample(dice, []) for _ in range(30)) for _ in range(100)]
    found = list(map(text_forms.find, texts))
    assert min(map(len, texts)) >= text_forms._LONG and sum(map(len, found)) > 500
    monkeypatch.setattr(text_forms, "_LONG", 10**9)
    assert found == list(map(text_forms.find, texts))


def test_packed_bytes_have_no_secret_by_chance():
    dice = random.Random(3)
    assert not any(Vault().found_in(dice.randbytes(10**6)) for _ in range(25))


@pytest.mark.parametrize(
    "secret",
    [b"pw=hunter22", "pw=pässwört1".encode(), b"db_pw: s3cret!x", b"password=\xe8\xe27\xc8e\xfa\xaaRX"],
)
def test_a_secret_amid_packed_bytes_is_found(secret):
    dice = random.Random(4)
    assert Vault().found_in(dice.randbytes(5000) + b"\n" + secret + b"\n" + dice.randbytes(5000))


def test_a_password_in_latin_1_is_found_in_text():
    assert Vault().found_in("\0user=ann\npw=äöü12345\n".encode("latin-1") * 20)
