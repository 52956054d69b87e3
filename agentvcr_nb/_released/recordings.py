"""The modules of `agentvcr_nb.recordings` whose classes reach users: `Retry` and `ImportedError`."""

import sys

from agentvcr_nb.retry import resend as retry
from agentvcr_nb.runner.imported import calls as imported_calls

sys.modules.update({f"{__name__}.retry": retry, f"{__name__}.imported_calls": imported_calls})
