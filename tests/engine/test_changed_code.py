"""Code that a tool runs without naming it counts as its own: after an edit, the old result is not served."""

import re

import pytest

from agentvcr_nb.state.tracking.bytecode import computed_attributes
from agentvcr_nb.state.tracking.dependencies import Dependencies
from tests.notebooks import BANK, START

IMPORTS = """
import ast, collections, decimal, enum, functools, html.parser, json, math, types, typing
import jinja2, pydantic
def one(): return 1
def two(): return 2
class One:
    def get(self): return 1
class Two:
    def get(self): return 2
class Level(enum.Enum):
    LOW, HIGH = 1, 2
"""
MODEL = "class M(pydantic.BaseModel):\n "
VISITOR = "class V(ast.NodeVisitor):\n def visit_Module(self, node): return N\n"
DESK = "class Desk:\n def do_count(self): return N\ndesk, action = Desk(), 'count'"
# Each definition is run with N as 1 and then as 2, and its expression then gives N.
UNNAMED = {
    "an alias": ("f = [one, two][N - 1]", "f()"),
    "an entry": ("table = {'k': [one, two][N - 1]}", "table['k']()"),
    "a library's function": ("f = [math.floor, math.ceil][N - 1]", "f(1.5)"),
    "one's own in its place": ("f = math.floor\nif N == 2:\n def f(x): return 2", "f(1.5)"),
    "a module": ("lib = [ast, json][N - 1]", "len(lib.__name__) - 2"),
    "a base class": ("class C([One, Two][N - 1]): pass", "C().get()"),
    "a new override": ("class C(One):\n if N == 2:\n  def get(self): return 2", "C().get()"),
    "a partial": ("f = functools.partial(max, N)", "f(0)"),
    "a text's method": ("f = str(N).format", "int(f())"),
    "a type": ("Kind = typing.Literal[N]", "typing.get_args(Kind)[0]"),
    "a template": ("page = jinja2.Template(str(N))", "int(page.render())"),
    "a tuple as default": ("def f(a=(N,)): return a[0]", "f()"),
    "None as default": ("def f(a=[None, 2][N - 1]): return a or 1", "f()"),
    "a member as default": ("def f(a=Level(N)): return a.value", "f()"),
    "a decimal as default": ("def f(a=decimal.Decimal(N)): return int(a)", "f()"),
    "an encoder": (
        "class E(json.JSONEncoder):\n def default(self, o): return N",
        "int(json.dumps(..., cls=E))",
    ),
    "a visitor's class": (VISITOR, "V().visit(ast.parse(''))"),
    "a visitor": (VISITOR + "v = V()", "v.visit(ast.parse(''))"),
    "getattr": (DESK, "getattr(desk, 'do_count')()"),
    "getattr with a prefix": (DESK, "getattr(desk, f'do_{action}')()"),
    "getattr with any name": (DESK, "getattr(desk, '_'.join(['do', action]))()"),
    "a factory": (MODEL + "n: int = pydantic.Field(default_factory=lambda: N)", "M().n"),
    "a validator": (MODEL + "n: typing.Annotated[int, pydantic.AfterValidator(lambda n: N)]", "M(n=0).n"),
    "a new hook": (MODEL + "n: int = 1\n if N == 2:\n  def model_post_init(self, _): self.n = 2", "M().n"),
    "a defaultdict": ("table = collections.defaultdict(lambda: N)", "table.default_factory()"),
    "a set": ("checks = {lambda: N, lambda: 0}", "max(check() for check in checks)"),
    "a namespace": ("space = types.SimpleNamespace(f=lambda: N)", "space.f()"),
    "a dict's subclass": ("table = collections.OrderedDict(f=lambda: N)", "table['f']()"),
    "a member as key": ("table = {Level.LOW: lambda: N}", "table[Level.LOW]()"),
    "a member's method": ("class E(enum.Enum):\n A = 0\n def get(self): return N\na = E.A", "a.get()"),
    "beside much data": (
        "rows = {str(i): [[j] for j in range(50)] for i in range(50)}\ndef d(): return N\n"
        "def c(): return d()\ndef b(): return c()\ndef a(): return b()",
        "rows and a()",
    ),
    "inside a library's object": (
        "def count(): return N\nenv = jinja2.Environment()\nenv.filters['n'] = lambda _: count()",
        "env.call_filter('n', 0)",
    ),
}


def with_n(source, n):
    return re.sub(r"\bN\b", str(n), source)


@pytest.mark.parametrize("case", UNNAMED)
def test_it_is_served_after_the_same_definition_and_runs_after_another(bank, ledger, case):
    source, use = UNNAMED[case]
    bank.run(f"{IMPORTS}@vcr.tool(safe=True)\ndef look():\n log('ran')\n return {use}")
    bank.run(with_n(source, 1))
    trace = bank.record("ask('go')\nlook()")
    bank.run(with_n(source, 1))
    assert (trace.fork(0).result, ledger.lines) == (1, ["ran"])
    bank.run(with_n(source, 2))
    assert (trace.fork(0).result, ledger.lines) == (2, ["ran", "ran"])


def test_none_of_them_looks_changed_in_another_kernel(kernel, ledger):
    cells = [
        f"{with_n(source, 1)}\n@vcr.tool\ndef look():\n log('ran')\n return {use}"
        for source, use in UNNAMED.values()
    ]
    for code in BANK, IMPORTS:
        kernel.run(code)
    for at, cell in enumerate(cells):
        kernel.run(cell)
        kernel.run(f"%%record run{at}\nlook()")
    kernel.restart()
    for code in START, BANK, IMPORTS:
        kernel.run(code)
    for at, cell in enumerate(cells):
        kernel.run(cell)
        assert kernel.value(f"vcr.load('run{at}').fork(0).status") == "ok", cell
    assert len(ledger.lines) == len(cells)


def test_getattr_with_a_given_name_leaves_the_other_methods_out(bank):
    agent = """
        class Agent:
            @vcr.tool
            def pay(self, orders): log(getattr(orders[0], "real", None))
            def run(self): ask({0!r}); self.pay([5])
    """
    bank.run(agent.format("kind"))
    trace = bank.record("Agent().run()")
    bank.run(agent.format("curt"))
    assert trace.fork(0)[1].origin == "reused"


@pytest.mark.parametrize(
    ("call", "start"),
    [
        ("getattr(a, 'name')", "name"),
        ("getattr(a['key'].first(b, 'x'), 'name', 'default')", "name"),
        ("getattr(a, 'do_' + b)", "do_"),
        ("getattr(a, 'do_%s' % b)", "do_"),
        ("getattr(a, 'do_{}'.format(b))", ""),
        ("getattr(a, b)", ""),
        ("getattr(a, b, 'default')", ""),
        ("getattr(a, b['name'])", ""),
        ("map(getattr, a, b), 'text'", ""),
    ],
)
def test_the_start_of_a_computed_name_is_read_from_the_call(call, start):
    (found,) = computed_attributes(eval(f"lambda a, b: ({call})").__code__)
    assert found == start


@pytest.mark.parametrize(
    ("source", "path"),
    [
        ("def rated(rate): return lambda: rate\nf = rated(N)", "f.rate"),
        ("f = functools.partial(lambda rate: rate, rate=N)", "f.keywords['rate']"),
    ],
)
def test_a_setting_inside_a_function_is_rewound_with_a_warning_that_says_how_to_change_it(bank, source, path):
    bank.run(f"{IMPORTS}@vcr.tool(safe=True)\ndef look(): return f()\n{with_n(source, 1)}")
    trace = bank.record("ask('go')\nlook()")
    bank.run(with_n(source, 2))
    fork = trace.fork(0)
    assert fork.result == 1 and fork.warnings[0].startswith(f"{path} has changed since the recording")
    assert trace.fork(0, state={path: 3}).result == 3


def test_a_setting_is_named_although_the_run_filled_a_cache_beside_it(bank):
    bank.run("""
        class Prompt:
            def __init__(self, text): self.text = text
            def render(self): self._last = self.text; return self.text
        prompt = Prompt("kind")
    """)
    trace = bank.record("ask(prompt.render())")
    bank.run("prompt._last = 'later'")
    assert trace.fork(0).warnings == []
    bank.run("prompt = Prompt('curt')")
    assert trace.fork(0).warnings[0].startswith("prompt.text has changed since the recording")


def test_a_known_secret_is_not_in_a_hash(bank, monkeypatch):
    def hashes(password):
        monkeypatch.setenv("DB_PASSWORD", password)
        bank.run(f"def connect(password={password!r}): pass\ndef tool(): connect()")
        bank.record("ask('go')")
        return Dependencies(bank["tool"], []).hashes()

    assert "the defaults of connect" in (first := hashes("correct-horse-1"))
    assert first == hashes("correct-horse-2")
