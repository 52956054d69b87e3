"""Requests that a library makes for itself, and only while its cache is cold.

As steps they would be missing from the next replay, and a served token would have expired.
"""

import sys
from types import FrameType

from ...engine.frames import is_bottom
from ...state.values.usercode import is_user_frame

_MODULES = tuple(
    f"{name}."
    for name in (
        *("botocore.credentials", "botocore.tokens", "azure.identity", "msal"),
        *("google.oauth2", "google.auth._default", "google.auth.compute_engine", "google.auth.credentials"),
        *("tiktoken", "huggingface_hub.file_download", "litellm.litellm_core_utils.get_model_cost_map"),
    )
)


def is_housekeeping() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and not is_user_frame(frame) and not is_bottom(frame):
        if f"{frame.f_globals.get('__name__')}.".startswith(_MODULES):
            return True
        frame = frame.f_back
    return False
