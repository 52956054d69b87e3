"""botocore sends through urllib3. It adds a signature over the URL and the body, which an edit breaks.

Anthropic's and OpenAI's clients for Bedrock sign with botocore too, so this serves them as well.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

from ...engine import Patches, current
from ..http import signatures
from ..http.wire import Outgoing

if TYPE_CHECKING:
    from botocore.awsrequest import AWSRequest

_OF_THE_BODY = ("x-amz-checksum-", "x-amz-sdk-checksum-", "content-md5")


def _sign(
    add_auth: Callable[..., object], signer: object, context: dict[str, object], edited: Outgoing
) -> Outgoing:
    headers = {k: v for k, v in edited.headers if not k.lower().startswith(_OF_THE_BODY)}
    request = importlib.import_module("botocore.awsrequest").AWSRequest(
        edited.method, edited.url, headers, edited.body
    )
    request.context.update({k: v for k, v in context.items() if k != "checksum"})
    add_auth(signer, request)
    return Outgoing(edited.method, edited.url, list(request.headers.items()), edited.body)


def install(module: ModuleType, patches: Patches) -> None:
    def remembering(original: Callable[..., object]) -> Callable[..., object]:
        def add_auth(signer: object, request: AWSRequest) -> object:
            result = original(signer, request)
            signature = request.headers.get("Authorization")
            if signature and current():
                signatures.remember(signature, functools.partial(_sign, original, signer, request.context))
            return result

        return add_auth

    for name, signer in list(vars(module).items()):
        if "SigV4" in name and "add_auth" in vars(signer) and signer.__module__ == module.__name__:
            patches.wrap(signer, "add_auth", remembering)
    patches.later(signatures.forget)
