"""An agent from a library that we know nothing about: its plain data is state, and its live parts are not."""

import sys
import textwrap

import pytest

import agentvcr_nb as vcr
from tests.notebooks import BANK

LIBRARY = """
import collections, dataclasses, logging, socket, sqlite3, threading, time, uuid
from concurrent.futures import ThreadPoolExecutor

LIVE = {
    "lock": threading.Lock,
    "logger": lambda: logging.getLogger("shed"),
    "pool": ThreadPoolExecutor,
    "socket": lambda: socket.socketpair()[0],
    "database": lambda: sqlite3.connect(":memory:"),
    "callback": lambda: lambda: None,
}

class Memory:
    def __init__(self):
        self._lock, self.messages = threading.RLock(), []

class Agent:
    def __init__(self, model, live="lock", **more):
        self.model, self._live, self.id = model, LIVE[live](), uuid.uuid4().hex
        self.memory, self.turns, self.persona = Memory(), 0, "terse"
        vars(self).update(more)

    def __call__(self, text):
        self.turns += 1
        self.last_said = text
        self.memory.messages.append(text)
        return self.model(f"{self.persona} {self.turns}: {' '.join(self.memory.messages)}")

    def remember(self, text):
        self.memory.messages.append(text)
        self._live = socket.socketpair()[0]

class Closing(Agent):
    def __del__(self):
        pass

class ChatSession(Agent):
    pass

class ChatEngine(Agent):
    pass

class Beating(Agent):
    def __init__(self, *args):
        super().__init__(*args)
        self.beats, self._stop = [], threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def _beat(self):
        self._stop.wait(30)
        self.beats.clear()

class ChatClient:
    def __init__(self, model):
        self._lock, self._model, self.history, self.requests = threading.Lock(), model, [], 0

    def __call__(self, text):
        self.requests += 1
        self.history.append(text)
        return self._model(" ".join(self.history))

def chat(model):
    messages = []
    def say(text):
        messages.append(text)
        return model(" ".join(messages))
    return say

class DatabaseSession(Agent):
    def commit(self):
        self.turns += 1

class Mailer:
    def __init__(self):
        self.outbox, self.stop = collections.deque(), threading.Event()
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def _deliver(self):
        while not self.stop.wait(0.01):
            self._send()

    def _send(self):
        return len(self.outbox)

@dataclasses.dataclass
class Lazy:
    client: object = None

    def open(self):
        self.client = self.client or sqlite3.connect(":memory:")
        return "open"

class Wire:
    def __init__(self):
        self._lock, self.sequence = threading.Lock(), 0

    def recv(self):
        self.sequence += 1
"""


@pytest.fixture
def library(folder, monkeypatch):
    home = folder / "site-packages"
    home.mkdir()
    (home / "shed.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(home)
    monkeypatch.setenv("PYTHONPATH", str(home))
    yield
    sys.modules.pop("shed", None)


@pytest.mark.parametrize("cls", ["Agent", "Closing"])
@pytest.mark.parametrize("live", ["lock", "logger", "pool", "socket", "database", "callback"])
def test_its_memory_is_rewound_for_a_replay_and_left_as_it_was(library, bank, asked, cls, live):
    bank.run(f"import shed\nagent = shed.{cls}(ask, {live!r})\nagent('one')")
    trace = bank.record("agent('two')")
    bank.run("agent('three')")
    agent = bank["agent"]
    before = dict(vars(agent))
    again = trace.replay()
    assert (again.status, again.result, again.warnings) == ("ok", "TERSE 2: ONE TWO", [])
    branch = trace.fork(0, input={"prompt": "other"})
    assert (branch.result, len(asked.lines)) == ("OTHER", 4)
    assert vars(agent) == before and agent.memory.messages == ["one", "two", "three"]


def test_its_memory_can_be_seen_and_edited(library, bank):
    bank.run("import shed\nagent = shed.Agent(ask)")
    trace = bank.record("agent('one')\nagent('two')")
    assert trace.state_at(1)["agent"].parts["memory"].parts["messages"] == ["one", "two"]
    assert trace.fork(1, state={"agent.memory.messages[0]": "uno"}).result == "TERSE 2: UNO TWO"
    assert bank["agent"].memory.messages == ["one", "two"]


def test_an_attribute_that_the_run_added_is_absent_at_its_start(library, bank):
    bank.run("import shed\nagent = shed.Agent(ask)")
    trace = bank.record("had = hasattr(agent, 'last_said')\nagent(str(had))")
    assert (trace.replay().status, bank["agent"].last_said) == ("ok", "False")


def test_a_later_turn_replays_after_a_restart_and_a_resume_keeps_its_memory(library, kernel, asked):
    setup = f"{BANK}\nimport shed\nagent = shed.Agent(ask)"
    kernel.run(setup)
    kernel.run("agent('one')")
    kernel.run("%%record trace --quiet\nagent('two')")
    kernel.restart()
    kernel.run(setup)
    kernel.run("again = vcr.load('trace').replay()")
    assert kernel.value("again.status, again.warnings, agent.memory.messages") == ("ok", [], [])
    assert len(asked.lines) == 2
    assert kernel.run("vcr.load('trace').resume(0);").stderr == ""
    assert kernel.value("agent.turns, agent.memory.messages") == (2, ["one", "two"])


def test_what_a_tool_changes_in_it_is_served_without_the_connection_that_it_opened(library, kernel, ledger):
    setup = f"{BANK}\nimport shed\nagent = shed.Agent(ask)\n" + textwrap.dedent("""
        @vcr.tool
        def note(text):
            log(text)
            agent.remember(text)
    """)
    kernel.run(setup)
    kernel.run("%%record trace --quiet\nnote('one')\nagent('two')")
    kernel.restart()
    kernel.run(setup)
    assert kernel.value("vcr.load('trace').replay().result") == "TERSE 1: ONE TWO"
    assert ledger.lines == ["one"]


def test_a_setting_that_the_user_has_changed_since_is_named(library, bank):
    bank.run("import shed\nagent = shed.Agent(ask)")
    trace = bank.record("agent('one')")
    bank.run("agent.persona = 'warm'")
    with pytest.warns(vcr.VCRWarning, match="agent.persona has changed since the recording"):
        assert trace.fork(0).result == "TERSE 1: ONE"
    assert bank["agent"].persona == "warm"


def test_a_setting_inside_the_users_own_data_is_named_only_if_it_has_changed(library, bank):
    bank.run("import shed\nteam = {'size': 1, 'clerks': [shed.Agent(ask)]}")
    trace = bank.record("ask(team['clerks'][0].persona)")
    assert trace.fork(0).warnings == []
    bank.run("team['clerks'][0].persona = 'warm'")
    with pytest.warns(vcr.VCRWarning, match=r"team\['clerks'\]\[0\].persona has changed since the recording"):
        assert trace.fork(0).result == "TERSE"


def test_a_client_that_an_earlier_turn_made_is_made_again_after_a_restart(library, kernel):
    setup = f"{BANK}\nimport shed\nlazy = shed.Lazy()"
    kernel.run(f"{setup}\nlazy.open()")
    kernel.run("%%record trace --quiet\nask(lazy.open())")
    kernel.restart()
    kernel.run(setup)
    assert kernel.value("vcr.load('trace').replay().result, lazy.client") == ("OPEN", None)


def test_memory_that_cannot_be_rewound_after_a_restart_is_named(library, kernel):
    setup = f"{BANK}\nimport shed\nagent = shed.Agent(ask, jobs=[])"
    kernel.run(f"{setup}\nagent.jobs.append(threading.Lock())")
    kernel.run("%%record trace --quiet\nagent.jobs.append(1)\nagent('one')")
    kernel.restart()
    kernel.run(setup)
    (warning,) = kernel.value("vcr.load('trace').replay().warnings")
    assert warning.startswith("agent.jobs could not be rewound")


@pytest.mark.parametrize("made", ["ChatSession", "ChatEngine", "Beating", "ChatClient", "chat"])
def test_a_conversation_is_state_whatever_holds_it(library, bank, made):
    bank.run(f"import shed\nagent = shed.{made}(ask)\nagent('one')")
    trace = bank.record("agent('two')")
    assert (trace.replay().status, trace.fork(0).warnings) == ("ok", [])
    assert bank.value("agent('three')").endswith("ONE TWO THREE")
    bank.run("getattr(agent, '_stop', threading.Event()).set()")


def test_a_session_with_a_database_is_never_rewound(library, bank):
    bank.run("import shed\nsession = shed.DatabaseSession(ask)")
    trace = bank.record("ask('x')\nsession.turns")
    bank.run("session.commit()")
    assert (trace.result, trace.fork(0).result) == (0, 1)


def test_a_queue_with_a_worker_and_a_connection_are_never_rewound(library, bank):
    bank.run("import shed\nmailer, wire = shed.Mailer(), shed.Wire()\nmailer.outbox.append('sent since')")
    trace = bank.record("ask('x')\nlen(mailer.outbox), wire.sequence")
    bank.run("mailer.outbox.clear(); wire.recv()")
    assert (trace.result, trace.fork(0).result) == ((1, 0), (0, 1))
    bank.run("mailer.stop.set()")


def test_a_large_attribute_is_left_out_and_the_rest_is_state(library, bank):
    bank.run("""
        import numpy as np, shed
        agent = shed.Agent(ask, vocabulary={str(n): n for n in range(60_000)}, weights=[np.zeros(2**20)])
    """)
    trace = bank.record("agent('one')")
    handle = trace.state_at(0)["agent"]
    assert handle.note == "not followed: vocabulary, weights"
    assert "memory" in handle.parts and "vocabulary" not in handle.parts
    assert (trace.warnings, trace.replay().status) == ([], "ok")


def test_a_secret_in_it_stays_off_the_disk(library, bank, folder):
    from tests.notebooks import stored_bytes

    bank.run("import shed\nagent = shed.Agent(ask, _config={'password': 'correct-' + 'horse-battery'})")
    trace = bank.record("agent('one')")
    assert b"correct-horse" not in stored_bytes(folder)
    assert (trace.replay().status, bank["agent"]._config) == ("ok", {"password": "correct-horse-battery"})


def test_a_payment_of_an_object_inside_it_is_known_when_the_library_has_moved_that_object(
    library, bank, ledger
):
    till = textwrap.dedent("""
        import shed
        class Till:
            def __init__(self, name):
                self.name = name
            @vcr.tool
            def charge(self, amount):
                log(f"{self.name} {amount}")
        def tills():
            return [held for held in vars(agent).values() if type(held).__name__ == "Till"]
    """)
    bank.run(f"{till}\nagent = shed.Agent(ask, _first=Till('a'), _second=Till('b'))")
    trace = bank.record("ask('go')\ntills()[0].charge(5)")
    bank.run("agent = shed.Agent(ask, _renamed=Till('a'))")
    assert trace.fork(0, allow=["charge"]).status == "ok"
    assert ledger.lines == ["a 5"]
