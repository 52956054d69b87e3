"""`agentvcr_nb.model` and its modules."""

import sys

from agentvcr_nb import errors, settings
from agentvcr_nb.data import chat, run, state, step

for _module in (chat, errors, run, settings, state, step):
    sys.modules[f"{__name__}.{_module.__name__.rpartition('.')[2]}"] = _module
