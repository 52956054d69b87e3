"""AutoGen's core: tools, and the messages that a runtime delivers to the user's own agents."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING

from ...data.step_kinds import AGENT, MESSAGE
from ...engine import Call, Patches, Scope, current, described, land_edits, wrap_everywhere
from ...state.values.kinds import register_state, type_name
from ...state.values.usercode import is_user_class

if TYPE_CHECKING:
    from autogen_core import BaseAgent, MessageContext, SingleThreadedAgentRuntime
    from autogen_core._single_threaded_agent_runtime import PublishMessageEnvelope, SendMessageEnvelope
    from autogen_core.tools import BaseTool

register_state(
    "autogen_core._single_threaded_agent_runtime:SingleThreadedAgentRuntime",
    *("_agent_factories", "_instantiated_agents", "_subscription_manager"),
)
register_state(
    "autogen_core._runtime_impl_helpers:SubscriptionManager",
    *("_subscriptions", "_seen_topics", "_subscribed_recipients"),
)
register_state(
    "autogen_core.model_context._token_limited_chat_completion_context:TokenLimitedChatCompletionContext",
    "_messages",
)
register_state("autogen_core.tools._function_tool:FunctionTool", "_description")


def install(module: ModuleType, patches: Patches) -> None:
    from autogen_core.model_context import ChatCompletionContext
    from autogen_core.tools import BaseStreamTool, BaseTool

    patches.wrap(BaseTool, "run_json", lambda original: _tool(original, Scope.acall))
    patches.wrap(BaseStreamTool, "run_json_stream", lambda original: _tool(original, Scope.aiterate))
    patches.wrap(module.BaseAgent, "on_message", _on_message)
    wrap_everywhere(ChatCompletionContext, ["get_messages"], _prompt, patches)
    _carry_over(module.SingleThreadedAgentRuntime, patches)
    logger = logging.getLogger("autogen_core")
    logger.addFilter(_is_news)
    patches.later(lambda: logger.removeFilter(_is_news))


def _prompt(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    """State edits land before the model's prompt is built from the state."""

    async def get_messages(*args: object, **kwargs: object) -> object:
        land_edits()
        return await original(*args, **kwargs)

    return get_messages


def _is_news(record: logging.LogRecord) -> bool:
    """Keeps the runtime from logging a traceback for each handler that a stop unwinds."""
    scope = current()
    return not (scope and scope.stopped)


def _tool(original: Callable[..., object], drive: Callable[..., object]) -> Callable[..., object]:
    """`drive` is the method of `Scope` that fits what `original` returns."""

    def run(tool: BaseTool, args: Mapping[str, object], *more: object, **options: object) -> object:
        scope = current()
        call = described(scope, "an AutoGen tool", lambda scope: _describe(scope, tool, dict(args)))
        if call is None:
            return original(tool, args, *more, **options)
        return drive(scope, call, lambda given: original(tool, given, *more, **options))

    return run


def _describe(scope: Scope, tool: BaseTool, arguments: dict[str, object]) -> Call:
    code = getattr(tool, "_func", None) or getattr(tool, "run_stream", tool.run)
    origin = type_name(code if hasattr(code, "__qualname__") else type(code))
    # A hand-off, and an agent or a team that is used as a tool, only pass the work on.
    if origin.startswith(("autogen_agentchat.base._handoff:", "autogen_agentchat.tools.")):
        scope.covers(tool.name)
        return Call(MESSAGE, tool.name, arguments, entered=True)
    return scope.tool_call(tool.name, arguments, code)


def _on_message(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
    async def on_message(agent: BaseAgent, message: object, ctx: MessageContext) -> object:
        if not is_user_class(type(agent)):
            return await original(agent, message, ctx)
        scope = current()
        call = described(
            scope, "an AutoGen agent", lambda _: Call(AGENT, agent.id.type, {"message": message})
        )
        if scope is None or call is None:
            return await original(agent, message, ctx)
        return await scope.acall(call, lambda given: original(agent, given["message"], ctx))

    return on_message


def _carry_over(runtime: type, patches: Patches) -> None:
    """A runtime that was started before the run works for it while it delivers one of the run's messages."""
    senders: dict[int, Scope] = {}

    def send(original: Callable[..., Awaitable[object]]) -> Callable[..., object]:
        async def sent(self: object, message: object, *args: object, **kwargs: object) -> object:
            if scope := current():
                senders[id(message)] = scope
            return await original(self, message, *args, **kwargs)

        return sent

    def deliver(original: Callable[..., Awaitable[None]]) -> Callable[..., object]:
        async def delivered(
            self: SingleThreadedAgentRuntime, envelope: SendMessageEnvelope | PublishMessageEnvelope
        ) -> None:
            sender = senders.get(id(envelope.message))
            work = original(self, envelope)
            if sender and not current():
                with sender.applied():
                    work = asyncio.ensure_future(work)
            try:
                await work
            finally:
                if sender and sender.stopped:
                    self._background_exception = None  # Its next run would raise our stop again.

        return delivered

    for name in ("send_message", "publish_message"):
        patches.wrap(runtime, name, send)
    for name in ("_process_send", "_process_publish"):
        patches.wrap(runtime, name, deliver)
