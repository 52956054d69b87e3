"""`input()`. An answer is served only to the question that it was given to."""

import builtins
from typing import Any

from ...data.run import Divergence
from ...engine.hooks.patches import Patches
from ...engine.scope import within
from ...secrets.vault import vault
from ...state.values.contents import MISSING
from .taping import drawer, from_tape, keep


def _input(original: Any) -> Any:
    def ask(prompt: Any = "") -> Any:
        found = drawer()
        if found is None:
            return original(prompt)
        scope, key = found[0], f"{found[1]} input {prompt}"
        run, answer = scope.run, from_tape(scope, vault.mask(key))
        run.check()
        if run.player and run.boundary and run.player.reached:
            # A "yes" was to what the agent had done then, which need not show in the prompt.
            edited = any(not edit.inherited for edit in run.plan.edits)
            answer = MISSING if edited or run.boundary.calls or run.boundary.differed else answer
        elif run.player and answer is MISSING and not run.is_past_prefix() and not scope.in_call:
            hint = "The recording has no answer to this question. To be asked, fork at this step."
            with within(None), run.monitor.lock:
                run.player.diverge(
                    Divergence(len(run.log.entries), "input()", "another question", repr(prompt), hint)
                )
        if answer is MISSING:
            with within(None):
                answer = original(prompt)
            if isinstance(answer, str):
                vault.named("_".join(str(prompt).split()), answer)
        keep(scope, vault.mask(key), answer)
        return answer

    return ask


def install(patches: Patches) -> None:
    patches.wrap(builtins, "input", _input)
