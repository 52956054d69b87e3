"""The Agents SDK's shell, patch, custom and computer tools."""

from dataclasses import dataclass

import pytest

from agentvcr_nb.capture.frameworks import openai_agents_computer, openai_agents_tools
from agentvcr_nb.demo import ScriptedServer
from agentvcr_nb.engine.plan import Plan
from tests.capture.frameworks.works import address, outline

pytest.importorskip("agents")

SET_UP = """
import agents, openai

client = openai.AsyncOpenAI(base_url=URL, api_key=KEY, max_retries=0)
done = []

def act(what):
    with open("ledger.txt", "a") as ledger:
        print(what, file=ledger)
    done.append(what)
    return f"did {what}"

class Editor:
    def create_file(self, operation):
        return agents.ApplyPatchResult(output=act(operation.path))

class Browser(agents.Computer):
    environment, dimensions, shown = "browser", (800, 600), ""
    click = double_click = scroll = wait = move = keypress = drag = None

    def type(self, text):
        self.shown = act(text)

    def screenshot(self):
        return self.shown

browser = Browser()

def start(run_context):
    with open("browsers.txt", "a") as browsers:
        browsers.write("started\\n")
    return Browser()

def stop(run_context, computer):
    with open("browsers.txt", "a") as browsers:
        browsers.write("stopped\\n")

async def run_commands(request):
    return agents.ShellResult([agents.ShellCommandOutput(stdout=act(request.data.action.commands[0]))])
"""
RUN = "result = await agents.Runner.run(agent, task)\nresult.new_items[1].output, list(done)"


@dataclass
class Tool:
    name: str
    source: str
    arguments: object
    """What the model gives it, as a function of what it is to do."""
    model: str = "gpt-5.4"

    @property
    def alias(self):
        return self.source.partition("(")[0]


def typing(text):
    return {"actions": [{"type": "type", "text": text}, {"type": "screenshot"}]}


PROVIDED = "ComputerTool(agents.ComputerProvider(start, stop))"
TOOLS = {
    "shell": Tool("shell", "ShellTool(run_commands)", lambda text: {"commands": [text]}),
    "local shell": Tool(
        "local_shell",
        "LocalShellTool(lambda request: act(request.data.action.command[0]))",
        lambda text: {"type": "exec", "command": [text], "env": {}},
    ),
    "patch": Tool(
        "apply_patch",
        "ApplyPatchTool(Editor())",
        lambda text: {"type": "create_file", "path": text, "diff": "+a"},
    ),
    "custom": Tool(
        "click", "CustomTool('click', 'Clicks.', lambda _, text: act(text))", lambda text: {"input": text}
    ),
    "computer": Tool("computer", "ComputerTool(browser)", typing),
    "provided computer": Tool("computer", PROVIDED, typing),
    "preview computer": Tool(
        "computer", PROVIDED, lambda text: {"type": "type", "text": text}, "computer-use-preview"
    ),
}


@pytest.fixture(params=TOOLS)
def tool(request, shell):
    """One of the tools, in an agent whose model has it do the task."""
    chosen = TOOLS[request.param]

    def script(messages):
        if messages[-1]["role"] == "tool":
            return "Done"
        arguments = chosen.arguments(messages[-1]["content"])
        return {"tool_calls": [{"name": chosen.name, "arguments": arguments.get("input", arguments)}]}

    with ScriptedServer(script) as server:
        shell.run(address(server) + SET_UP)
        shell.run(f"""
            model = agents.OpenAIResponsesModel({chosen.model!r}, client)
            agent = agents.Agent("Clerk", tools=[agents.{chosen.source}], model=model)
            task = "pay"
        """)
        yield chosen


def test_a_call_is_a_step_that_is_served(shell, tool, ledger):
    trace = shell.record(RUN)
    turn = ["agent Clerk", "  llm_call openai.responses"]
    assert outline(shell) == [*turn, f"  tool_call {tool.name}", *turn]
    assert (trace[2].input, trace.warnings, trace.check().problems) == (tool.arguments("pay"), [], [])
    again = trace.replay()
    assert (again.status, again.result, again.result[1]) == ("ok", trace.result, ["pay"])
    assert ledger.lines == ["pay"]


def test_a_changed_call_is_held_stubbed_or_allowed(shell, tool, ledger):
    trace = shell.record(RUN)
    held = trace.fork(0, state={"task": "sell"})
    assert (held.blocked.name, held.blocked.input) == (tool.name, tool.arguments("sell"))
    stubbed = trace.fork(0, state={"task": "sell"}, stubs={tool.name: lambda **_: "stubbed"})
    assert ("stubbed" in stubbed.result[0], ledger.lines) == (True, ["pay"])
    for name in (tool.name, tool.alias):
        assert f"did as {name}" in trace.fork(0, state={"task": f"as {name}"}, allow=[name]).result[0]
    assert ledger.lines == ["pay", f"as {tool.name}", f"as {tool.alias}"]


def test_a_call_that_was_not_seen_to_act_is_held_too(shell, tool):
    shell.run("def act(what): return what")
    assert shell.record(RUN).fork(0, state={"task": "sell"}).blocked.name == tool.name


def test_a_call_is_edited(shell, tool, ledger):
    trace = shell.record(RUN)
    assert "edited" in trace.fork(2, output="edited").result[0]
    assert "did sell" in trace.fork(2, input=tool.arguments("sell"), allow=[tool.name]).result[0]
    assert ledger.lines == ["pay", "sell"]


@pytest.mark.parametrize("tool", ["provided computer", "preview computer"], indirect=True)
def test_a_computer_is_started_only_for_an_action_that_runs(shell, tool, folder):
    trace = shell.record(RUN)
    assert (trace.replay().status, trace.fork(0, state={"task": "sell"}).status) == ("ok", "blocked")
    assert (folder / "browsers.txt").read_text().split() == ["started", "stopped"]
    assert trace.fork(0, state={"task": "sell"}, allow=["computer"]).status == "ok"
    assert (folder / "browsers.txt").read_text().split() == ["started", "stopped"] * 2


@pytest.mark.parametrize("tool", ["shell"], indirect=True)
def test_hooks_get_the_tool_itself_and_approvals_are_asked(shell, tool, ledger):
    shell.run("""
        seen = []

        class Hooks(agents.AgentHooks):
            async def on_tool_start(self, context, agent, tool):
                seen.append(tool is agent.tools[0] and tool.executor is run_commands)

        agent.hooks, agent.tools[0].needs_approval = Hooks(), True
    """)
    trace = shell.record("""
        state = (await agents.Runner.run(agent, task)).to_state()
        state.approve(state.get_interruptions()[0])
        (await agents.Runner.run(agent, state)).final_output, list(seen)
    """)
    assert trace.result == trace.replay().result == ("Done", [True])
    assert (len(trace.where(name="shell")), ledger.lines) == (1, ["pay"])


@pytest.mark.parametrize("tool", ["shell", "local shell", "patch", "custom", "computer"], indirect=True)
def test_a_run_of_format_1_stops_before_the_call_that_was_no_step(shell, tool, ledger, monkeypatch):
    made = Plan.__init__
    with monkeypatch.context() as then:
        then.setattr(Plan, "__init__", lambda *args, **kwargs: made(*args, **{**kwargs, "matching": 1}))
        then.setattr(openai_agents_tools, "install", lambda patches: None)
        then.setattr(openai_agents_computer, "install", lambda patches: None)
        trace = shell.record(RUN)
    assert (trace.replay().blocked.name, ledger.lines) == (tool.alias, ["pay"])
    assert trace.fork(0, state={"task": "sell"}, allow=[tool.alias, "open"]).result[1] == ["sell"]


@pytest.mark.parametrize("tool", ["shell"], indirect=True)
def test_a_made_up_reply_can_call_the_tool(shell, tool):
    reply = {"tool_calls": [{"name": "shell", "arguments": {"commands": ["ls"]}}]}
    assert shell.record(RUN).fork(1, output=reply).blocked.input == {"commands": ["ls"]}
