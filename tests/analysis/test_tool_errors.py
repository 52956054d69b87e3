import json
import subprocess
from dataclasses import dataclass

import pytest

from agentvcr_nb.analysis.tool_errors import error_in


@dataclass
class Outcome:
    output: str | None = None
    error: str | None = None


@pytest.mark.parametrize(
    ("result", "said"),
    [
        ("Error: user not found", "Error: user not found"),
        ("  ERROR - disk full", "ERROR - disk full"),
        ("[error] no route", "[error] no route"),
        ("Error", "Error"),
        ("Error 404: gone", "Error 404: gone"),
        ("API error: quota", "API error: quota"),
        ("fatal: not a git repository", "fatal: not a git repository"),
        ("Error executing tool pay: no funds", "Error executing tool pay: no funds"),
        ("An error occurred while running the tool.", "An error occurred while running the tool."),
        ("<tool_use_error>No file</tool_use_error>", "<tool_use_error>No file</tool_use_error>"),
        ("httpx.ReadError: reset", "httpx.ReadError: reset"),
        ('Traceback (most recent call last):\n  File "a.py"\nKeyError: 1', "KeyError: 1"),
        ("Failed to connect to db", "Failed to connect to db"),
        ("bash: gti: command not found", "bash: gti: command not found"),
        ("Unknown action fly", "Unknown action fly"),
        ("Exit code: 127\nOutput: not found", "exit code 127"),
        ("<returncode>1</returncode>\n<output></output>", "exit code 1"),
        ("2 failed\n[Command finished with exit code 1]", "exit code 1"),
        ({"error": "no such order", "order": 7}, "no such order"),
        ('{"error": {"code": 400, "message": "bad date"}}', "bad date"),
        ("{'error': 'no such order'}", "no such order"),
        ({"error": True, "message": "closed"}, "closed"),
        ({"errors": [{"message": "no field"}], "data": None}, "no field"),
        ({"isError": True, "content": [{"type": "text", "text": "no access"}]}, "no access"),
        ({"is_error": True}, "Error"),
        ({"success": False, "reason": "too late"}, "too late"),
        ({"status": "error", "error_message": "no city"}, "no city"),
        ({"status_code": 503, "body": ""}, "HTTP 503"),
        ({"exit_code": "2", "output": ""}, "exit code 2"),
        ({"result": "Error: no seat"}, "Error: no seat"),
        ([{"type": "text", "text": "Error: no seat"}], "Error: no seat"),
        (subprocess.CompletedProcess("ls", -9, "", "killed"), "exit code -9: killed"),
        (Outcome(error="no screen"), "no screen"),
        (KeyError("a"), "KeyError: 'a'"),
    ],
)
def test_an_error_that_a_tool_returns_is_recognised(result, said):
    assert error_in(result) == said


@pytest.mark.parametrize(
    "result",
    [
        "No error was found.",
        "The customer saw 'Error: 500' twice.",
        "Error handling in Python: a guide",
        "Errors: 0",
        "Error: None",
        "Failed: 0, passed: 12",
        "error: 0.03",
        "Error rates fell in May.",
        "Standard error: 0.2",
        "Terror: a history",
        "ValueError is raised when an argument has a wrong value.",
        "ERROR: disk full\nINFO: cleaned up",
        "Could not be better.\nFive stars.",
        "Exit code: 0\nOutput: error: a warning only",
        "def f():\n    raise ValueError('x')",
        {"error": None, "rows": 3},
        {"error": "", "errors": []},
        {"error": 0.03},
        {"error": {"mean": 0.1}},
        {"is_error": False, "content": "fine"},
        {"exit_code": 0, "stderr": "error: ignored", "error": "progress goes here"},
        {"returncode": None},
        {"payment": 7, "status": "failed"},
        {"path": "out.log", "content": "Error: old"},
        {"results": [{"error": "of one row"}]},
        ["Error: a line that grep found"],
        [{"id": 1, "error": "in a list of jobs"}],
        Outcome(output="fine"),
        "",
        None,
        404,
        "{'" * 3000,
        "[" * 100_000,
        json.dumps({"result": {"result": "fine"}}),
    ],
    ids=lambda result: repr(result)[:40],
)
def test_a_result_that_only_mentions_an_error_is_none(result):
    assert error_in(result) is None


def test_a_result_that_holds_itself_is_read_to_an_end():
    result = {}
    result["result"] = result["error"] = result
    assert error_in(result) is None
