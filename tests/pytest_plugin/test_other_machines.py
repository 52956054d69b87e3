"""What differs between machines is no difference, and a recording is data that anyone may have written."""

import subprocess
import sys

from agentvcr_nb.pytest_plugin.classes import plain_class

START = """
    import dataclasses, enum, os, pathlib, typing, uuid
    import pydantic, pytest
    import agentvcr_nb as vcr

    pytestmark = pytest.mark.agentvcr

    def log(line):
        with open("ledger.txt", "a") as ledger:
            ledger.write(f"{line}\\n")
"""
CLASSES = """
    class Color(enum.Enum):
        RED = 1

    class Line(pydantic.BaseModel):
        color: Color
        price: float = 2.5

    class Pair(typing.NamedTuple):
        a: int

    @dataclasses.dataclass(frozen=True)
    class Order:
        lines: list
        pair: Pair

    class Declined(Exception):
        def __init__(self, code):
            super().__init__(f"declined: {code}")
            self.code = code

    @vcr.tool
    def fetch(reference):
        log("fetch")
        return Order([Line(color=Color.RED)], Pair(1))

    @vcr.tool
    def pay(order):
        log("pay")
        raise Declined(51)

    def test_classes():
        order = fetch(uuid.uuid4())
        assert order == Order([Line(color=Color.RED)], Pair(1))
        assert order.lines[0].model_dump(exclude_unset=True) == {"color": Color.RED}
        with pytest.raises(Declined, match="declined: 51") as raised:
            pay(order)
        assert raised.value.code == 51
"""


def test_results_have_the_tests_own_classes(project):
    project.write("test_shop.py", START + CLASSES)
    project.record(expect="1 passed")
    colleague = project.colleague()
    colleague.pytest(expect="1 passed")
    assert colleague.lines() == []


def test_only_classes_of_data_that_are_imported_are_made():
    assert plain_class("builtins:KeyError") is KeyError
    assert plain_class(f"subprocess:{subprocess.Popen.__name__}") is None
    assert plain_class("functools:partial") is None
    assert plain_class("argparse:ArgumentParser") is None
    assert plain_class("tabnanny:NannyNag") is None
    assert "tabnanny" not in sys.modules


PICKLED = """
    class Amount(float):
        def __reduce__(self):
            return rebuild, (float(self),)

    def rebuild(value):
        log("unpickled")
        return Amount(value)

    @vcr.llm
    def ask(prompt):
        log("asked")
        return Amount(5)

    def test_refused():
        assert ask("How much?") == 5

    @pytest.mark.agentvcr(rerun=["ask"])
    def test_rerun():
        assert ask("How much?") == 5
"""


def test_a_pickled_result_is_neither_loaded_nor_asked_for_again_unless_the_test_says_so(project):
    project.write("test_shop.py", START + PICKLED)
    project.record(expect="2 passed")
    (project.root / "ledger.txt").unlink()
    assert "rerun=['ask']" in project.pytest("-k", "refused", expect="1 failed, 1 deselected")
    assert project.lines() == []
    project.pytest("-k", "rerun", expect="1 passed, 1 deselected")
    assert project.lines() == ["asked"]


SECRETS = """
    import urllib.request, urllib.error

    class Bank:
        def __init__(self, owner):
            self.owner, self.api_key = owner, os.environ["BANK_API_KEY"]

        @vcr.tool
        def pay(self, note, amount, password):
            log(amount)
            return f"paid with {self.api_key}"

    @vcr.tool
    def log_in():
        return {"access_token": "tok-" + uuid.uuid4().hex}

    def test_pay():
        bank = Bank("ann")
        paid = bank.pay(f"key {bank.api_key}", 50, password="hunter2hunter2")
        assert paid == f"paid with {bank.api_key}"

    def test_url():
        with pytest.raises(urllib.error.HTTPError):
            urllib.request.urlopen(f"{os.environ['MODEL_URL']}/rates?key={os.environ['BANK_API_KEY']}")

    @pytest.mark.agentvcr(secrets={"access_token": "a-stand-in-1234"})
    def test_token():
        Bank("ann").pay(log_in()["access_token"], 1, password="")
"""


def test_calls_that_hold_secrets_match_under_another_identity(project, server):
    project.write("test_bank.py", START + SECRETS)
    project.record(expect="3 passed", BANK_API_KEY="bank-0123456789-abcdef")
    calls, colleague = server.calls, project.colleague()
    colleague.pytest(expect="3 passed")
    colleague.pytest(expect="3 passed", BANK_API_KEY="bank-of-the-colleague-1")

    colleague.change("test_bank.py", ", 50,", ", 900,")
    colleague.change("test_bank.py", 'Bank("ann").pay', 'Bank("bob").pay')
    colleague.change("test_bank.py", "/rates?", "/rates?day=2&")
    output = colleague.pytest(expect="3 failed")
    assert "amount differs.\n  recorded: 50\n  now:      900\n" in output
    assert "note differs" not in output and "password differs" not in output
    assert "to another object" in output
    assert (server.calls, colleague.lines()) == (calls, [])


def test_a_secret_in_a_result_is_named_when_recording_and_when_it_is_missing(project):
    project.write("test_bank.py", START + SECRETS.replace('secrets={"access_token": "a-stand-in-1234"}', ""))
    key = {"BANK_API_KEY": "bank-0123456789-abcdef"}
    output = project.record("-k", "token", expect="1 passed, 2 deselected, 1 warning", **key)
    assert "secrets={'access_token': 'any stand-in'}" in output
    assert "needs the secret access_token" in project.pytest("-k", "token", expect="1 failed, 2 deselected")


FILES = """
    @vcr.tool
    def report(source, folder):
        log("report")
        return folder / "report.md"

    def test_temporary(tmp_path):
        (tmp_path / "in").mkdir()
        (tmp_path / "in" / "orders.csv").write_text("992")
        assert report(__file__, tmp_path) == tmp_path / "report.md"

    def test_elsewhere():
        pathlib.Path("sent.txt").write_text("mail")

    @pytest.mark.agentvcr(allow=["notes.txt"])
    def test_allowed():
        pathlib.Path("notes.txt").write_text("note")
"""


def test_tmp_path_may_move_and_be_written_but_other_writes_are_stopped(project):
    project.write("test_files.py", START + FILES)
    project.record(expect="3 passed")
    colleague = project.colleague()
    output = colleague.pytest(expect="1 failed, 2 passed")
    assert "FAILED test_files.py::test_elsewhere" in output and "allow=[" in output
    assert [colleague.lines(name) for name in ("ledger.txt", "sent.txt", "notes.txt")] == [[], [], ["note"]]


MAIL = """
    vcr.configure(mask=["email"])

    @vcr.tool
    def send(to):
        log(to)

    def test_send():
        try:
            send("ann@example.com")
        except BaseException:
            pass
"""


def test_masked_data_still_differs_and_the_stop_cannot_be_swallowed(project):
    project.write("test_mail.py", START + MAIL)
    project.record(expect="1 passed")
    project.pytest(expect="1 passed")
    project.change("test_mail.py", "ann@", "bob@")
    assert "to differs" in project.pytest(expect="1 failed")
    assert project.lines() == ["ann@example.com"]
