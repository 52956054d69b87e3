"""`%%record` and `%%fork`."""

from typing import Any

from IPython.core.magic import Magics, cell_magic, line_cell_magic, magics_class

from ..workspace import rollback
from . import flags, stoppable
from .plain import PlainCells


@magics_class
class VCRMagics(Magics):
    """The magics that `%load_ext agentvcr_nb` adds."""

    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.plain = PlainCells(shell)

    @line_cell_magic
    def record(self, line: str, cell: str | None = None) -> Any:
        """Runs the cell as usual, and records every model call, tool call and variable.

        %%record [NAME] [--tools a,Class.method] [--files PATH] [--store PATH] [--seed N] [--quiet]
                 [--replay [FILE]] [--break SPEC] [--each FUNC]

        NAME       the variable that gets the trace, and the run's name. Default: trace
        --tools    functions to record that no request's tool schemas name
        --files    a folder or a file that is state: forks rewind it. May be given more than once
        --store    where to keep the run. Default: .agentvcr/ in the working directory
        --seed     locks what the agent draws, and the model's seed where the provider has one
        --quiet    shows no timeline
        --replay   serves the newest run of that NAME, or FILE, for as long as the cell does the same
        --break    pauses before a step: its name, its kind, a state path that has changed, or a
                   condition in quotes, such as "amount > 100". May be given more than once
        --each     makes each call of this function a run of its own. NAME, or `runs`, gets their table
        """
        if cell is None:
            return self.plain.confirm()
        return stoppable.record(self.shell, flags.record(line), line, cell)

    @cell_magic
    def fork(self, line: str, cell: str) -> Any:
        """Runs edited agent code as a branch of a trace. Variables stay as they are.

        %%fork NAME --from TRACE --at K [--allow a,b] [--rerun a,b] [--reuse a,b] [--sandbox a,b]
            [--max-calls N] [--quiet] [--trust]

        The steps before K are served in order, if their kind and name agree.
        """
        return stoppable.fork(self.shell, flags.fork(line), line, cell)


def load(shell: Any) -> None:
    unload(shell)
    magics = VCRMagics(shell)
    shell.register_magics(magics)
    magics.plain.install()
    rollback.complete_journals()


def unload(shell: Any) -> None:
    if magics := shell.magics_manager.registry.pop(VCRMagics.__name__, None):
        magics.plain.uninstall()
        for kind, name in (("line", "record"), ("cell", "record"), ("cell", "fork")):
            shell.magics_manager.magics[kind].pop(name, None)
