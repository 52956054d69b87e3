"""Whose work a step is: its agent's, or in a run with no two agents, that of a role."""

from ..state.previews import clip
from .run_view import RunView

NOBODY = "no agent"


def speakers(view: RunView) -> list[str]:
    """A name for each step. By role, any other step belongs to the model call before it."""
    if view.memo.speakers is None:
        agents = {step.agent for step in view.steps if step.agent}
        if len(agents) > 1 or len(roles(view)) < 2:
            shown = {agent: clip(agent, 40) for agent in agents}
            view.memo.speakers = [shown.get(step.agent or "", NOBODY) for step in view.steps]
        else:
            names, name = [], NOBODY
            for step in view.steps:
                name = step.role or name
                names.append(name)
            view.memo.speakers = names
    return view.memo.speakers


def roles(view: RunView) -> list[str]:
    if view.memo.roles is None:
        view.memo.roles = list(dict.fromkeys(filter(None, (step.role for step in view.steps))))
    return view.memo.roles
