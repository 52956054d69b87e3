"""A2A clients: each message to another agent, with the events that answer it, and calls about tasks."""

import contextlib
import functools
import uuid
from collections.abc import AsyncGenerator
from types import ModuleType
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from ...data.step_kinds import MESSAGE
from ...engine import (
    Call,
    Patches,
    current,
    described,
    tape_also,
    unrecorded,
)
from ...errors import EditError, VCRError
from ...state.values.kinds import register_state

register_state("a2a.client.client:ClientConfig", "streaming", "polling")
tape_also("a2a.helpers.proto_helpers")
_ANSWERS = {
    "get_task": "Task",
    "list_tasks": "ListTasksResponse",
    "cancel_task": "Task",
    "create_task_push_notification_config": "TaskPushNotificationConfig",
    "get_task_push_notification_config": "TaskPushNotificationConfig",
    "list_task_push_notification_configs": "ListTaskPushNotificationConfigsResponse",
    "delete_task_push_notification_config": "",
}


def install(module: ModuleType, patches: Patches) -> None:
    from a2a import types

    if not hasattr(types, "StreamResponse"):
        raise VCRError("A2A messages are steps from a2a-sdk 1.0 on. With this version they are HTTP calls.")
    for method in ("send_message", "subscribe"):
        patches.wrap(module.BaseClient, method, functools.partial(_streamed, types.StreamResponse))
    for method, answer in _ANSWERS.items():
        patches.wrap(module.BaseClient, method, functools.partial(_answered, getattr(types, answer, None)))


def _describe(client: Any, method: str, request: Any) -> Call:
    fields, card = MessageToDict(request), client._card
    fields.get("message", {}).pop("messageId", None)
    return Call(
        MESSAGE,
        card.name if method == "send_message" else f"{card.name}.{method}",
        fields,
        safe=method.startswith(("get", "list", "subscribe")),
        target=" ".join(interface.url for interface in card.supported_interfaces),
        opaque=True,
    )


def _parsed(fields: Any, cls: Any) -> Any:
    try:
        return ParseDict(fields, cls())
    except ParseError as error:
        raise EditError(f"The edited value is no A2A {cls.__name__}: {error}") from None


def _edited(request: Any, asked: Call | None, given: dict[str, Any]) -> Any:
    if asked is None or given is asked.input:
        return request
    edited = _parsed(given, type(request))
    if "message" in given:
        # A server may take a message with a known id for a repeat.
        with unrecorded():
            edited.message.message_id = str(uuid.uuid4())
    return edited


def _event(item: Any, cls: Any) -> Any:
    """What is no event stands for a reply with that text, or with that data."""
    if isinstance(item, cls):
        return item
    events = {field.json_name for field in cls.DESCRIPTOR.fields}
    if not (
        isinstance(item, dict)
        and len(item) == 1
        and item.keys() <= events
        and isinstance(next(iter(item.values())), dict)
    ):
        part = {"text": item} if isinstance(item, str) else {"data": item}
        item = {"message": {"messageId": "edited", "role": "ROLE_AGENT", "parts": [part]}}
    return _parsed(item, cls)


def _streamed(event: Any, original: Any) -> Any:
    async def stream(client: Any, request: Any, **options: Any) -> AsyncGenerator[Any, None]:
        async def make(given: dict[str, Any]) -> AsyncGenerator[Any, None]:
            async with contextlib.aclosing(
                original(client, _edited(request, asked, given), **options)
            ) as events:
                async for received in events:
                    yield MessageToDict(received)

        scope = current()
        asked = described(scope, "an A2A message", lambda _: _describe(client, original.__name__, request))
        items = scope.aiterate(asked, make) if scope and asked else original(client, request, **options)
        async with contextlib.aclosing(items):
            async for item in items:
                yield _event(item, event)

    return stream


def _answered(answer: Any, original: Any) -> Any:
    async def call(client: Any, request: Any, **options: Any) -> Any:
        async def make(given: dict[str, Any]) -> Any:
            received = await original(client, _edited(request, asked, given), **options)
            return answer and MessageToDict(received)

        scope = current()
        asked = described(scope, "an A2A request", lambda _: _describe(client, original.__name__, request))
        if scope is None or asked is None:
            return await original(client, request, **options)
        fields = await scope.acall(asked, make)
        return answer and _parsed(fields, answer)

    return call
