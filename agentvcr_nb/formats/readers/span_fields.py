"""What the attributes of a trace's spans say about the run as a whole, such as whose it was."""

import re

from ..files.documents import embedded
from ..values.fields import Fields

_KNOWN = {
    "session_id": ("session.id", "gen_ai.conversation.id", "langfuse.session.id", "mlflow.trace.session"),
    "user_id": ("user.id", "enduser.id", "langfuse.user.id", "mlflow.trace.user"),
    "service": ("service.name",),
    "service_version": ("service.version",),
    "environment": ("deployment.environment.name", "deployment.environment"),
}
_METADATA = (
    *("traceloop.association.properties.", "ai.telemetry.metadata.", "langfuse.trace.metadata."),
    *("langsmith.metadata.", "metadata."),
)
"""Under these, tracers keep what the application gave them."""
_CONVENTIONS = re.compile(
    r"(gen_ai|llm|ai|openinference|input|output|tool|embedding|retrieval|traceloop|langfuse|langsmith|mlflow"
    r"|logfire|otel|code|thread|span|internal|exception|gcp|agentvcr|telemetry|sampler)\.|metadata$",
    re.IGNORECASE,
)


def about(resource: Fields, root: Fields, spans: list[Fields]) -> dict[str, object]:
    """The well-known ids from any span, and from the outermost, whatever the application has set."""
    found: dict[str, object] = {}
    for name, keys in _KNOWN.items():
        found[name] = next((held.get(*keys) for held in (root, *spans, resource) if held.has(*keys)), None)
    own = dict(root.sub("metadata").raw)
    for key, value in root.without(*(key for keys in _KNOWN.values() for key in keys)).items():
        if prefix := next((prefix for prefix in _METADATA if key.startswith(prefix)), None):
            own[key.removeprefix(prefix)] = value
        elif not _CONVENTIONS.match(key):
            own[key] = embedded(value)
    return own | {name: value for name, value in found.items() if value is not None}
