from agentvcr_nb.views.page import page
from tests.analysis.scripted import Run

KEY = "sk-proj-" + "a1B2" * 10


def test_a_message_is_in_the_file_once_however_many_steps_hold_it():
    run, messages = Run(), []
    run.variables["messages"] = messages
    for n in range(30):
        messages.append({"role": "user", "content": "x" * 500 + f" Ending {n}."})
        run.model(messages)
    assert page(run).count("Ending 0.") == 1


def test_recorded_text_cannot_end_the_script_and_secrets_stay_out():
    run = Run(name="</title><script>")
    run.tool("</script><!--", {"key": KEY, "text": "</script>\ud800"})
    written = page(run)
    assert written.count("<script") == written.count("</script>") == 2
    assert b"sk-proj" not in written.encode()


def test_a_run_with_no_steps_has_a_page():
    assert "0 steps" in page(Run())
