"""What a user finds with Tab and `?`, and what released programs import."""

import ast
import dataclasses
import importlib
import importlib.metadata
import inspect
import typing
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.runner.options import Options

RELEASED = {
    "": "Debugger EditError Step Trace TraceLoader VCRError VCRWarning configure last llm load memory pin "
    "prune runs tool traceparent track unpin load_ipython_extension unload_ipython_extension",
    ".model.errors": "VCRError EditError StepError StoreError VCRWarning",
    ".model.run": "Edit Held Divergence",
    ".model.state": "State Frame Change Handle Inert",
    ".model.chat": "Usage Reply Message ToolCall",
    ".model.step": "Step",
    ".library": "load runs last pin unpin prune configure TraceLoader",
    ".recordings.retry": "Retry",
    ".recordings.imported_calls": "ImportedError",
    ".analysis.diff": "Diff",
    ".demo": "ScriptedServer connect",
}


@pytest.mark.parametrize("module", RELEASED)
def test_what_was_released_can_still_be_imported_and_is_todays_object(module):
    imported = importlib.import_module(f"agentvcr_nb{module}")
    for name in RELEASED[module].split():
        found = getattr(imported, name)
        assert found is getattr(vcr, name, found)


def completions(kernel, code):
    return kernel.client.complete(code, reply=True, timeout=120)["content"]["matches"]


def test_tab_offers_the_arguments_and_the_members_of_results(kernel):
    kernel.run("%%record trace --quiet\n1")
    for method in ("fork", "resume", "afork", "aresume"):
        assert {"state=", "stubs="} <= set(completions(kernel, f"trace.{method}(2, st"))
    assert "workers=" in completions(kernel, "trace.sweep(2, wo")
    assert "max_cost=" in completions(kernel, "trace.blame(check, max")
    offered = {match.lstrip(".").removeprefix("vcr.") for match in completions(kernel, "vcr.")}
    assert set(vcr.__all__) <= offered and offered.isdisjoint({"Any", "TYPE_CHECKING", "importlib", "os"})


@pytest.mark.parametrize("method", ["fork", "resume", "afork", "aresume"])
def test_the_four_signatures_are_the_options(method):
    parameters = inspect.signature(getattr(vcr.Trace, method)).parameters
    spelled = {
        name: p.default for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY and name != "step"
    }
    assert spelled == {field.name: field.default for field in dataclasses.fields(Options)}


def test_an_unknown_argument_is_still_an_edit_error_with_a_hint(bank):
    with pytest.raises(vcr.EditError, match=r"Did you mean state=\?"):
        bank.record("pay(1)").fork(0, stat={})


def test_only_the_users_own_values_are_typed_as_any():
    untyped = {
        f"{cls.__name__}.{name}"
        for cls in (vcr.Trace, vcr.Step, vcr.Debugger)
        for name, member in vars(cls).items()
        if not name.startswith("_")
        and inspect.isfunction(function := getattr(member, "fget", member))
        and function.__annotations__["return"] in ("Any", typing.Any)
    }
    assert untyped == {"Trace.result", "Step.input", "Step.output"}


def test_the_help_of_configure_is_readable_and_the_settings_can_be_read_back(folder):
    assert "object at" not in str(inspect.signature(vcr.configure))
    given = {
        "mask": ["email"],
        "secret_paths": ["customer['ssn']"],
        "secret_patterns": [r"x\d+"],
        "max_items": 9,
    }
    vcr.configure(key="a key that nobody may see", **given)
    present = vcr.configure()
    assert set(present) == set(inspect.signature(vcr.configure).parameters)
    assert given.items() <= present.items() and present["key"].startswith("[secret:")


def test_the_version_is_the_installed_one():
    assert vcr.__version__ == importlib.metadata.version("agentvcr-nb")


def test_adapters_do_not_reach_through_the_engines_interface():
    """import-linter holds what they import. This holds what they do with it."""
    reached = [
        f"{file.name}:{node.lineno}"
        for file in (Path(vcr.__file__).parent / "capture").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute)
        and ast.unparse(node.value).endswith(("scope", "ticket", "sender", "inner"))
        and (node.attr.startswith("_") or node.attr == "inner")
    ]
    assert reached == []
