"""AutoGen's AgentChat: the turns of agents and teams, with the messages that they get and give."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from types import ModuleType

from autogen_agentchat.agents import BaseChatAgent, CodeExecutorAgent, UserProxyAgent
from autogen_agentchat.base import Response, TaskResult
from autogen_agentchat.messages import BaseChatMessage, TextMessage
from autogen_agentchat.teams._group_chat._base_group_chat import BaseGroupChat
from autogen_core.code_executor import CodeBlock

from ...data.step_kinds import AGENT, MESSAGE, TOOL
from ...engine import Call, LastEvent, Patches, Scope, current, described, wrap_everywhere
from ...state.values.kinds import register_state

_AGENTS, _TEAMS = "autogen_agentchat.agents.", "autogen_agentchat.teams._group_chat."
for _name in ("_assistant_agent:AssistantAgent", "_code_executor_agent:CodeExecutorAgent"):
    register_state(_AGENTS + _name, "_model_context", "_system_messages", "_memory", "_tools")
register_state(_AGENTS + "_society_of_mind_agent:SocietyOfMindAgent", "_model_context", "_team")
register_state(_AGENTS + "_message_filter_agent:MessageFilterAgent", "_wrapped_agent")
register_state("autogen_agentchat.tools._task_runner_tool:TaskRunnerTool", "_task_runner")
register_state(
    _TEAMS + "_base_group_chat:BaseGroupChat",
    *("_participants", "_runtime", "_initialized", "_termination_condition", "_max_turns", "_model_context"),
)
register_state(_TEAMS + "_chat_agent_container:ChatAgentContainer", "_message_buffer")
register_state(
    _TEAMS + "_base_group_chat_manager:BaseGroupChatManager",
    *("_message_thread", "_current_turn", "_active_speakers", "_model_context"),
    *("_next_speaker_index", "_previous_speaker", "_current_speaker"),
    *("_remaining", "_enqueued_any", "_ready", "_triggered_activation_groups"),
    *("_task", "_facts", "_plan", "_n_rounds", "_n_stalls"),
)
for _name in ("AndTerminationCondition", "OrTerminationCondition"):
    register_state(f"autogen_agentchat.base._termination:{_name}", "_conditions", "_stop_messages")
register_state("autogen_agentchat.conditions._terminations:FunctionalTermination", "_terminated")


def install(module: ModuleType, patches: Patches) -> None:
    wrap_everywhere(BaseChatAgent, ["on_messages_stream"], _streamed, patches)
    wrap_everywhere(BaseChatAgent, ["on_messages"], _answered, patches)
    patches.wrap(BaseGroupChat, "run_stream", _team)
    patches.wrap(CodeExecutorAgent, "execute_code_block", _execute)


def _plain(messages: Sequence[BaseChatMessage]) -> list[dict[str, str]]:
    """The messages as a step's input. It leaves out their ids and times, which no two runs share."""
    return [{"source": message.source, "content": message.to_model_text()} for message in messages]


def _edited(messages: Sequence[BaseChatMessage], given: list[dict[str, str]]) -> Sequence[BaseChatMessage]:
    """Turns an edited input back into messages. Those that the edit left alone stay the same objects."""
    plain = _plain(messages)
    if given == plain:
        return messages
    made = []
    for at, fields in enumerate(given):
        if at < len(plain) and plain[at] == fields:
            made.append(messages[at])
        elif fields in plain:
            made.append(messages[plain.index(fields)])
        elif len(given) == len(plain) and isinstance(getattr(messages[at], "content", None), str):
            made.append(messages[at].model_copy(update=fields))
        else:
            made.append(TextMessage(**fields))
    return made


def _said(name: str, output: object) -> BaseChatMessage:
    if isinstance(output, BaseChatMessage):
        return output
    return TextMessage(source=name, content=str(output))


def _streamed(
    original: Callable[..., AsyncGenerator[object, None]],
) -> Callable[..., AsyncGenerator[object, None]]:
    def stream(
        agent: BaseChatAgent, messages: Sequence[BaseChatMessage], *args: object, **kwargs: object
    ) -> AsyncGenerator[object, None]:
        person = isinstance(agent, UserProxyAgent)

        def describe(scope: Scope) -> Call | None:
            kind = MESSAGE if person else AGENT
            if scope.is_inside(kind, agent.name):
                return None
            # A person's answer is served like a tool's, and asked for again where the question is new.
            return Call(kind, agent.name, {"messages": _plain(messages)}, safe=person, opaque=person)

        scope = current()
        call = described(scope, "an AutoGen agent", describe)
        if scope is None or call is None:
            return original(agent, messages, *args, **kwargs)
        return scope.aturn(
            call,
            lambda given: original(agent, _edited(messages, given["messages"]), *args, **kwargs),
            LastEvent(
                Response, lambda r: r.chat_message, lambda o: Response(chat_message=_said(agent.name, o))
            ),
        )

    return stream


def _answered(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    """Treats `on_messages` as a stream of one event, so that both ways to run an agent give the same step."""

    @_streamed
    async def stream(*args: object, **kwargs: object) -> AsyncGenerator[object, None]:
        yield await original(*args, **kwargs)

    async def on_messages(*args: object, **kwargs: object) -> object:
        async with contextlib.aclosing(stream(*args, **kwargs)) as responses:
            return await anext(responses)

    return on_messages


def _listed(task: object) -> list[BaseChatMessage]:
    """A team's task as a list. A task is None, a text, a message or a list of messages."""
    if isinstance(task, list):
        return task
    return [] if task is None else [task]


def _team(original: Callable[..., AsyncGenerator[object, None]]) -> Callable[..., object]:
    def run_stream(team: BaseGroupChat, *, task: object = None, **options: object) -> object:
        listed = _listed(task)

        def describe(scope: Scope) -> Call | None:
            if isinstance(task, str) or task is None:
                return Call(AGENT, team.name, {"task": task})
            if all(isinstance(message, BaseChatMessage) for message in listed):
                return Call(AGENT, team.name, {"task": _plain(listed)})
            return None  # AutoGen refuses such a task itself.

        scope = current()
        call = described(scope, "an AutoGen team", describe)
        if scope is None or call is None:
            return original(team, task=task, **options)

        async def make(given: dict[str, object]) -> AsyncGenerator[object, None]:
            new = given["task"]
            if isinstance(new, list):
                new = _edited(listed, new)
            busy = team._is_running
            try:
                async with contextlib.aclosing(original(team, task=new, **options)) as events:
                    async for event in events:
                        yield event
            finally:
                if scope.stopped and not busy:
                    await _release(team)

        def result(output: object) -> TaskResult:
            if isinstance(output, TaskResult):
                return output
            return TaskResult(messages=[_said(team.name, output)])

        return scope.aturn(call, make, LastEvent(TaskResult, lambda r: r, result))

    return run_stream


async def _release(team: BaseGroupChat) -> None:
    """Makes a team usable after a stop, which cancels its tasks while they may hold its locks."""
    team._is_running, runtime = False, team._runtime
    if not team._embedded_runtime:
        return
    try:
        if runtime._background_tasks:
            await asyncio.wait(runtime._background_tasks)
    finally:
        runtime._run_context, runtime._message_queue = None, type(runtime._message_queue)()
        for agent in runtime._instantiated_agents.values():
            agent._fifo_lock = type(agent._fifo_lock)()


def _execute(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def execute(agent: object, code_blocks: list[CodeBlock], *args: object, **kwargs: object) -> object:
        def describe(scope: Scope) -> Call:
            blocks = [{"code": block.code, "language": block.language} for block in code_blocks]
            return Call(TOOL, "execute_code", {"blocks": blocks}, opaque=True)

        scope = current()
        call = described(scope, "execute_code", describe)
        if scope is None or call is None:
            return await original(agent, code_blocks, *args, **kwargs)
        return await scope.acall(
            call,
            lambda given: original(agent, [CodeBlock(**block) for block in given["blocks"]], *args, **kwargs),
        )

    return execute
