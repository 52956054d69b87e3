"""Tests every library on its pinned version, and writes the table of what is supported.

    python tests/matrix.py            # all environments
    python tests/matrix.py common     # only tests/environments/common.txt

An environment is a requirements file. Its first line is a comment with the test paths to run in it. A test
that is skipped counts as failed, unless a line `# may skip: PATTERN ...` names it.

With a line `# lowest: EXTRA ...`, the dependencies and those extras are pinned to their lower bounds.
A line `# python: 3.13` asks for that Python, which must be on the PATH.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENTS = ROOT / "tests" / "environments"
PAGE = ROOT / "docs" / "frameworks.md"
START, END = "<!-- written by tests/matrix.py -->\n", "<!-- end of the table -->\n"
HEAD = "| Library | Kind | Versions tested | Environment | Tests passed |\n|---|---|---|---|---|\n"
RUNNER = ["pytest", "pytest-timeout", "ipykernel"]
VERSIONS = (
    "import importlib.metadata as m, json, re;"
    "print(json.dumps({re.sub('[_.]', '-', d.name.lower()): d.version for d in m.distributions()}))"
)

PROVIDER, TRANSPORT = "*.providers.*[[]{}*", "*.transports.*[[]{}[]-]*"
LIBRARY = "*.test_libraries::*{}*"
ROWS = [
    # Library, kind, its tests, the packages whose versions are shown
    ("OpenAI Chat Completions", "provider", PROVIDER.format("openai-chat"), "openai"),
    ("OpenAI Responses", "provider", PROVIDER.format("openai-responses"), "openai"),
    ("Azure OpenAI", "provider", PROVIDER.format("openai-azure"), "openai"),
    ("Anthropic, also on Vertex and Bedrock", "provider", PROVIDER.format("anthropic"), "anthropic"),
    ("Gemini, also on Vertex", "provider", PROVIDER.format("gemini"), "google-genai"),
    ("Bedrock", "provider", PROVIDER.format("bedrock"), "boto3"),
    ("Ollama", "provider", PROVIDER.format("ollama"), "ollama"),
    ("LiteLLM", "provider", PROVIDER.format("litellm"), "litellm"),
    ("OpenAI embeddings", "provider", "*.test_other_calls::test_embeddings*", "openai"),
    ("httpx", "transport", TRANSPORT.format("httpx"), "httpx"),
    ("httpx2", "transport", TRANSPORT.format("httpx2"), "httpx2"),
    ("requests", "transport", TRANSPORT.format("requests"), "requests"),
    ("urllib3", "transport", TRANSPORT.format("urllib3"), "urllib3"),
    ("urllib.request", "transport", TRANSPORT.format("urllib"), ""),
    ("aiohttp", "transport", TRANSPORT.format("aiohttp"), "aiohttp"),
    ("LangChain", "framework", "*.test_langchain::*", "langchain langchain-core"),
    ("LangGraph", "framework", "*.test_langgraph::*", "langgraph langgraph-checkpoint-sqlite"),
    ("OpenAI Agents SDK", "framework", "*.test_openai_agents*::*", "openai-agents"),
    ("PydanticAI", "framework", "*.test_pydantic_ai::*", "pydantic-ai-slim"),
    ("CrewAI", "framework", "*.test_crewai::*", "crewai"),
    ("AutoGen", "framework", "*.test_autogen::*", "autogen-agentchat"),
    ("smolagents", "framework", "*.test_smolagents::*", "smolagents"),
    ("AutoGPT Forge", "framework", "*.test_autogpt::*", "autogpt-forge"),
    ("LlamaIndex", "framework", LIBRARY.format("llama-index"), "llama-index-core"),
    ("DSPy", "framework", "*.test_dspy::*", "dspy"),
    ("Google ADK", "framework", LIBRARY.format("adk"), "google-adk"),
    ("Strands", "framework", LIBRARY.format("strands"), "strands-agents"),
    ("Haystack", "framework", LIBRARY.format("haystack"), "haystack-ai"),
    ("instructor", "framework", LIBRARY.format("instructor"), "instructor"),
    ("deepagents", "framework", LIBRARY.format("deepagents"), "deepagents"),
    ("mini-swe-agent", "framework", LIBRARY.format("mini_swe"), "mini-swe-agent"),
    ("Anthropic tool runner", "framework", LIBRARY.format("tool-runner"), "anthropic"),
    ("MCP", "protocol", "*.test_mcp::*", "mcp"),
    ("A2A", "protocol", "*.test_a2a::*", "a2a-sdk"),
    ("LangChain vector stores, retrievers", "memory", "*.test_langchain_stores::*", "langchain-chroma"),
    ("LangGraph store", "memory", "*.test_langgraph_store::*", "langgraph-checkpoint"),
    ("Chroma", "memory", "*.test_chroma::*", "chromadb"),
]


@dataclass
class Environment:
    file: Path

    @property
    def name(self):
        return self.file.stem

    @property
    def tests(self):
        first = self.file.read_text().partition("\n")[0]
        paths = [word for word in shlex.split(first.removeprefix("#")) if word.startswith("tests/")]
        if not first.startswith("#") or not paths:
            sys.exit(f"{self.file} must start with a comment that lists its test paths.")
        return paths

    def option(self, name):
        """The words of its lines `# name: ...`."""
        lines = (line.partition(f"# {name}:")[2] for line in self.file.read_text().splitlines())
        return [word for line in lines for word in line.split()]

    def may_skip(self, test):
        return any(fnmatchcase(test, f"*{pattern}*") for pattern in self.option("may skip"))

    def build(self, home):
        """Its Python. An environment that was built before is brought up to date."""
        folder = home / self.name
        python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
        uv = shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent)
        if not python.exists():
            base = next((f"python{version}" for version in self.option("python")), sys.executable)
            create = [uv, "venv", "-q", "--no-python-downloads", "-p", base] if uv else [base, "-m", "venv"]
            subprocess.run([*create, folder], check=True)
        install = [uv, "pip", "install", "-p", python] if uv else [python, "-m", "pip", "install"]
        pins = lowest(self.option("lowest")) if self.option("lowest") else []
        subprocess.run([*install, "-q", "-e", ROOT, *RUNNER, *pins, "-r", self.file], check=True)
        return python

    def test(self, python):
        """Test -> `passed`, `failed` or `skipped`."""
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder, "report.xml")
            command = [python, "-m", "pytest", "-q", "-rfEs", f"--junitxml={report}", *self.tests]
            done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            status = done.returncode
            print(f"== {self.name}\n{done.stdout.decode(errors='replace')}", flush=True)
            found = outcomes(report) if report.exists() else {}
        if status and "failed" not in found.values():
            found[f"pytest, which ended with status {status}"] = "failed"
        return {test: how for test, how in found.items() if how != "skipped" or not self.may_skip(test)}


def lowest(extras):
    """Each dependency of the package and of these extras, pinned to its lower bound."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + [
        one for name in extras for one in project["optional-dependencies"][name]
    ]
    if unbounded := [one for one in needed if ">=" not in one]:
        raise ValueError(f"pyproject.toml has no lower bound for {', '.join(unbounded)}.")
    return [one.replace(">=", "==", 1) for one in needed]


def outcomes(report):
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        test, tags = f"{case.get('classname')}::{case.get('name')}", {child.tag for child in case}
        failed = tags & {"failure", "error"} or found.get(test) == "failed"
        found[test] = "failed" if failed else "skipped" if "skipped" in tags else "passed"
    return found


def rows(environment, results, versions):
    for library, kind, pattern, packages in ROWS:
        own = [how for test, how in results.items() if fnmatchcase(test, pattern)]
        if passed := own.count("passed"):
            tested = ", ".join(f"{name} {versions[name]}" for name in packages.split() if name in versions)
            count = passed if passed == len(own) else f"**{passed} of {len(own)}**"
            yield f"| {library} | {kind} | {tested} | {environment} | {count} |\n"


def updated(page, environment, fresh, known):
    """The page with one environment's rows replaced. Those of the other `known` environments stay."""
    before, rest = page.split(START)
    table, after = rest.split(END)
    order = [row[0] for row in ROWS]

    def cells(line):
        return [cell.strip() for cell in line.split("|")]

    old = [line for line in table.splitlines(keepends=True) if line.startswith("|")][2:]
    kept = [line for line in old if cells(line)[4] in set(known) - {environment} and cells(line)[1] in order]
    lines = sorted([*kept, *fresh], key=lambda line: (order.index(cells(line)[1]), cells(line)[4]))
    return f"{before}{START}\n{HEAD}{''.join(lines)}\n{END}{after}"


def main():
    known = {file.stem: Environment(file) for file in sorted(ENVIRONMENTS.glob("*.txt"))}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(known)}")
    parser.add_argument("--venvs", type=Path, default=ROOT / ".venvs", help="where environments are kept")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no environment {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}")
    home, problems = options.venvs.resolve(), []
    if not home.exists():
        home.mkdir(parents=True)
        (home / ".gitignore").write_text("*\n")
    pythons = {}
    for name in options.names or known:
        try:
            pythons[name] = known[name].build(home)
        except (subprocess.CalledProcessError, FileNotFoundError):
            problems.append(f"{name}: it could not be installed")
    with ThreadPoolExecutor(2) as pool:
        tested = list(pool.map(lambda name: known[name].test(pythons[name]), pythons))
    for (name, python), results in zip(pythons.items(), tested, strict=True):
        versions = json.loads(subprocess.check_output([python, "-c", VERSIONS]))
        PAGE.write_text(updated(PAGE.read_text(), name, rows(name, results, versions), known))
        problems += [f"{name}: {how}: {test}" for test, how in results.items() if how != "passed"]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
