"""AutoGen's core: tools, and the messages that a runtime delivers to the user's own agents."""

import asyncio
import logging
from types import ModuleType
from typing import Any

from ...data.step_kinds import AGENT, MESSAGE
from ...engine import (
    Call,
    Patches,
    Scope,
    current,
    described,
    land_edits,
    wrap_everywhere,
)
from ...state.values.kinds import register_state, type_name
from ...state.values.usercode import is_user_class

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


def _prompt(original: Any) -> Any:
    async def get_messages(*args: Any, **kwargs: Any) -> Any:
        land_edits()
        return await original(*args, **kwargs)

    return get_messages


def _is_news(record: logging.LogRecord) -> bool:
    """The runtime logs a traceback for each handler that a stop unwinds."""
    scope = current()
    return not (scope and scope.stopped)


def _tool(original: Any, drive: Any) -> Any:
    def run(tool: Any, args: Any, *more: Any, **options: Any) -> Any:
        scope = current()
        call = described(scope, "an AutoGen tool", lambda scope: _describe(scope, tool, dict(args)))
        if call is None:
            return original(tool, args, *more, **options)
        return drive(scope, call, lambda given: original(tool, given, *more, **options))

    return run


def _describe(scope: Scope, tool: Any, arguments: dict[str, Any]) -> Call:
    code = getattr(tool, "_func", None) or getattr(tool, "run_stream", tool.run)
    # A hand-off, or an agent or a team as a tool.
    origin = type_name(code if hasattr(code, "__qualname__") else type(code))
    if origin.startswith(("autogen_agentchat.base._handoff:", "autogen_agentchat.tools.")):
        scope.covers(tool.name)
        return Call(MESSAGE, tool.name, arguments, entered=True)
    return scope.tool_call(tool.name, arguments, code)


def _on_message(original: Any) -> Any:
    async def on_message(agent: Any, message: Any, ctx: Any) -> Any:
        scope = current() if is_user_class(type(agent)) else None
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

    def send(original: Any) -> Any:
        async def sent(self: Any, message: Any, *args: Any, **kwargs: Any) -> Any:
            if scope := current():
                senders[id(message)] = scope
            return await original(self, message, *args, **kwargs)

        return sent

    def deliver(original: Any) -> Any:
        async def delivered(self: Any, envelope: Any) -> None:
            sender = senders.get(id(envelope.message))
            work = original(self, envelope)
            if sender and not current():
                with sender.applied():
                    work = asyncio.ensure_future(work)
            try:
                await work
            finally:
                if sender and sender.stopped:
                    self._background_exception = None  # else its next run ends with our stop

        return delivered

    for name in ("send_message", "publish_message"):
        patches.wrap(runtime, name, send)
    for name in ("_process_send", "_process_publish"):
        patches.wrap(runtime, name, deliver)
