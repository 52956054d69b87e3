"""What another package needs to teach agentvcr_nb a library, a model API or a file format.

Call the `register_` functions in a notebook, or in a module that the package names as an entry point of the
group `agentvcr_nb.plugins`. docs/plugins.md has an example of each.
"""

from .capture.adapters import register_adapter
from .data.chat import Message, Reply, ToolCall, Usage
from .engine import Call, Patches, current, described, unrecorded
from .engine.scope import PluginScope as Scope
from .formats.registry import ExportedRun, register_reader, register_writer
from .formats.steps.logged import LoggedStep
from .providers import Provider, Request, register_provider
from .state.values.kinds import register_state

__all__ = [
    "Call",
    "ExportedRun",
    "LoggedStep",
    "Message",
    "Patches",
    "Provider",
    "Reply",
    "Request",
    "Scope",
    "ToolCall",
    "Usage",
    "current",
    "described",
    "register_adapter",
    "register_provider",
    "register_reader",
    "register_state",
    "register_writer",
    "unrecorded",
]
