import pytest

from tests.capture.frameworks.refund_servers import heard, serving
from tests.capture.frameworks.works import examples, outline, result_of, survives_a_fault

pytest.importorskip("a2a")

AGENT = """
import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import GetTaskRequest, Role, SendMessageRequest

async def connect(streaming=True):
    config = ClientConfig(streaming=streaming, httpx_client=httpx.AsyncClient(timeout=60))
    return await create_client(URL, config)

def send(client, text):
    return client.send_message(SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER)))

async def ask(client, text):
    return "".join([get_stream_response_text(event) async for event in send(client, text)])
"""
TEXT = "message['parts'][0]['text']"


@pytest.fixture
def start(folder):
    with serving("a2a", folder) as url:
        yield f"URL = {url!r}\n{AGENT}\nclient = await connect()"


@pytest.mark.parametrize("verb", ["Pay", "Task"], ids=["a message", "a task"])
@pytest.mark.parametrize("client", ["client", "await connect()", "await connect(streaming=False)"])
def test_a_message_is_replayed_edited_and_blocked(shell, ledger, folder, start, client, verb):
    shell.run(start)
    trace = shell.record(f"await ask({client}, '{verb} 992 120')")
    assert (trace.result, outline(shell)[-1]) == ("Refunded 120", "message payments")
    assert len(trace) == (1 if client == "client" else 2)
    at, before = len(trace) - 1, heard(folder)
    assert trace[at].input["message"]["parts"] == [{"text": f"{verb} 992 120"}]

    again = trace.replay()
    assert (again.status, again.result, again.warnings) == ("ok", "Refunded 120", [])
    answered = trace.fork(at, output="No")
    assert (answered.result, answered.replay().result) == ("No", "No")
    held = trace.fork(at, input={TEXT: f"{verb} 992 5"})
    assert (held.status, held.blocked.name, heard(folder)) == ("blocked", "payments", before)

    assert held.resume(approve=True).result == "Refunded 5"
    assert ledger.lines == ["992 120", "992 5"]


def test_a_stream_left_early_and_a_look_at_its_task_replay(shell, ledger, folder, start):
    shell.run(start)
    trace = shell.record("""
        async for event in send(client, "Task 992 120"):
            break
        (await client.get_task(GetTaskRequest(id=event.task.id))).id
    """)
    assert outline(shell) == ["message payments", "message payments.get_task"]
    before = heard(folder)
    again = trace.replay()
    assert (again.status, again.result, heard(folder)) == ("ok", trace.result, before)


def test_an_edit_that_is_no_message_is_not_sent(shell, ledger, start):
    shell.run(start)
    trace = shell.record("await ask(client, 'Pay 992 120')")
    branch = trace.fork(0, input={"message['role']": "boss"}, allow=["payments"])
    assert "no A2A SendMessageRequest" in branch.error
    assert ledger.lines == ["992 120"]


def test_a_fork_after_a_restart_sends_the_edited_message(kernel, ledger, start):
    kernel.run(start)
    kernel.run("%%record trace --quiet\nawait ask(client, 'Pay 1 10'), await ask(client, 'Task 992 120')")
    kernel.restart()
    kernel.run(start)
    kernel.run(f"branch = vcr.load('trace').fork(1, input={{{TEXT!r}: 'Task 992 5'}}, allow=['payments'])")
    assert kernel.value("branch.result") == ("Refunded 10", "Refunded 5")
    assert ledger.lines == ["1 10", "992 120", "992 5"]


def test_a_fault_in_the_adapter_is_only_a_warning(shell, ledger, monkeypatch, start):
    shell.run(start)
    survives_a_fault(shell, ledger, monkeypatch, "await ask(client, 'Pay 992 120')")


def test_the_manuals_examples_do_what_they_say(shell, ledger, folder, start):
    shell.run(start)
    shell.record("[await ask(client, f'Pay {order} 120') for order in (1, 2, 3, 992)][-1]")
    paid, before = ledger.lines, heard(folder)
    answering, sending = examples("framework-notes.md", "A2A")
    assert result_of(shell, answering).result == "The order was not found"
    assert (heard(folder), ledger.lines) == (before, paid)
    assert result_of(shell, sending).result == "Refunded 50"
    assert ledger.lines == [*paid, "50"]
