"""A2A clients: each message to another agent, with the events that answer it, and calls about tasks."""

from __future__ import annotations

import contextlib
import functools
import uuid
from collections.abc import AsyncGenerator, Awaitable, Callable
from types import ModuleType
from typing import TYPE_CHECKING

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from ...data.step_kinds import MESSAGE
from ...engine import Call, Patches, current, described, tape_also, unrecorded
from ...errors import EditError, VCRError
from ...state.values.kinds import register_state

if TYPE_CHECKING:
    from a2a.client.base_client import BaseClient
    from google.protobuf.message import Message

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
"""The client's methods that give one answer, each with the name of that answer's class."""


def install(module: ModuleType, patches: Patches) -> None:
    from a2a import types

    if not hasattr(types, "StreamResponse"):
        raise VCRError("A2A messages are steps from a2a-sdk 1.0 on. With this version they are HTTP calls.")
    for method in ("send_message", "subscribe"):
        patches.wrap(module.BaseClient, method, functools.partial(_streamed, types.StreamResponse))
    for method, answer in _ANSWERS.items():
        patches.wrap(module.BaseClient, method, functools.partial(_answered, getattr(types, answer, None)))


def _describe(client: BaseClient, method: str, request: Message) -> Call:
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


def _parsed(fields: object, cls: type[Message]) -> Message:
    try:
        return ParseDict(fields, cls())
    except ParseError as error:
        raise EditError(f"The edited value is no A2A {cls.__name__}: {error}") from None


def _edited(request: Message, asked: Call | None, given: dict[str, object]) -> Message:
    if asked is None or given is asked.input:
        return request
    edited = _parsed(given, type(request))
    if "message" in given:
        # A server may take a message with a known id for a repeat.
        with unrecorded():
            edited.message.message_id = str(uuid.uuid4())
    return edited


def _is_event(item: object, cls: type[Message]) -> bool:
    """Whether it is an event as JSON: an object under the name of one kind of event."""
    if not isinstance(item, dict) or len(item) != 1:
        return False
    [(kind, fields)] = item.items()
    return isinstance(fields, dict) and any(field.json_name == kind for field in cls.DESCRIPTOR.fields)


def _event(item: object, cls: type[Message]) -> Message:
    """Makes an event of a step's output. Other values from `output=` become a reply's text or data."""
    if isinstance(item, cls):
        return item
    if _is_event(item, cls):
        return _parsed(item, cls)
    part = {"text": item} if isinstance(item, str) else {"data": item}
    return _parsed({"message": {"messageId": "edited", "role": "ROLE_AGENT", "parts": [part]}}, cls)


def _streamed(
    event: type[Message], original: Callable[..., AsyncGenerator[Message, None]]
) -> Callable[..., object]:
    async def stream(
        client: BaseClient, request: Message, **options: object
    ) -> AsyncGenerator[Message, None]:
        async def make(given: dict[str, object]) -> AsyncGenerator[object, None]:
            sent = _edited(request, asked, given)
            async with contextlib.aclosing(original(client, sent, **options)) as events:
                async for received in events:
                    yield MessageToDict(received)

        scope = current()
        asked = described(scope, "an A2A message", lambda _: _describe(client, original.__name__, request))
        items: AsyncGenerator[object, None]
        if scope is None or asked is None:
            items = original(client, request, **options)  # The request is no step, so it goes out as it is.
        else:
            items = scope.aiterate(asked, make)
        async with contextlib.aclosing(items):
            async for item in items:
                yield _event(item, event)

    return stream


def _answered(
    answer: type[Message] | None, original: Callable[..., Awaitable[Message]]
) -> Callable[..., object]:
    """`answer` is the class of the method's result, or None if it has no result."""

    async def call(client: BaseClient, request: Message, **options: object) -> Message | None:
        async def make(given: dict[str, object]) -> object:
            received = await original(client, _edited(request, asked, given), **options)
            if answer is None:
                return None
            return MessageToDict(received)

        scope = current()
        asked = described(scope, "an A2A request", lambda _: _describe(client, original.__name__, request))
        if scope is None or asked is None:
            return await original(client, request, **options)
        fields = await scope.acall(asked, make)
        if answer is None:
            return None
        return _parsed(fields, answer)

    return call
