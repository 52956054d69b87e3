import pytest

from agentvcr_nb.cli.expressions import Expression
from agentvcr_nb.errors import VCRError

NAMES = {
    "result": "Refunded 50",
    "due": 50,
    "steps": [{"name": "pay", "input": {"amount": 50}}],
    "nothing": None,
}


@pytest.mark.parametrize(
    "text",
    [
        "result == f'Refunded {due}'",
        "0 < due <= 50 and not nothing",
        "nothing or due - 8 * 2 // 3 % 4 / 2",
        "'fund' in result.lower() and 'x' not in result",
        "[s['name'] for s in steps if s['input']['amount'] > 10]",
        "sum(s['input'].get('amount', 0) for s in steps)",
        "{'paid': -due, 'to': result.split()[::-1][0]}",
        "result.startswith(('No', 'Ref')) if nothing is None else 1",
        "[k + str(v) for s in steps for k, v in s['input'].items()]",
        "round(max(due, 3) / 7, 2)",
    ],
)
def test_an_expression_means_what_it_does_in_python(text):
    assert Expression(text).value(NAMES) == eval(text, dict(NAMES))


def test_a_dot_reads_a_key_and_never_an_attribute():
    assert Expression("steps[0].input.amount == due and true").value(NAMES) is True
    for text in ("result.__class__", "steps.append", "steps[0].__class__", "f'{result.upper}'", "nothing.x"):
        with pytest.raises((TypeError, LookupError)):
            Expression(text).value(NAMES)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "open('ledger.txt', 'a')",
        "eval('1')",
        "getattr(result, 'x')",
        "(lambda: 1)()",
        "'{0.__class__}'.format(result)",
        "result.__class__.__subclasses__()",
        "steps.clear()",
        "[len][0](steps)",
        "sorted(steps, key=len)",
        "(x := 1)",
        "9 ** 9 ** 9",
        "f'{due:>999999999}'",
        "[1 for steps[0] in steps]",
        "{**steps[0]}",
        "import os",
        "(" * 500 + ")" * 500,
    ],
)
def test_all_else_is_refused_before_it_runs(text):
    with pytest.raises(VCRError, match="Cannot use the expression"):
        Expression(text)


def test_an_expression_cannot_run_or_grow_without_end():
    with pytest.raises(VCRError, match="too many steps"):
        Expression("[1 for a in many for b in many for c in many]").value({"many": [0] * 1000})
    with pytest.raises(TypeError):
        Expression("result * 999999999999").value(NAMES)
    with pytest.raises(VCRError, match="too large"):
        Expression("long + long").value({"long": "x" * 900_000})
