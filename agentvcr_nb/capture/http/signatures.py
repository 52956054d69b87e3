"""Signs an edited request again, with whatever signed the agent's own."""

from collections import deque
from collections.abc import Callable

from .wire import Outgoing, header

Sign = Callable[[Outgoing], Outgoing]
_recent: deque[tuple[str, Sign]] = deque(maxlen=256)
forget = _recent.clear


def remember(authorization: str, sign: Sign) -> None:
    _recent.append((authorization, sign))


def renewed(edited: Outgoing) -> Outgoing:
    """The request with a new signature, if its `Authorization` header is one that was remembered."""
    sign = dict(_recent.copy()).get(header(edited.headers, "authorization"))
    return sign(edited) if sign else edited
