"""Google ADK: what a code executor runs is the tool `execute_code`. Its other tools need no adapter."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

from ...data.step_kinds import TOOL
from ...engine import Arguments, Call, Outcome, Patches, current, wrap_everywhere

if TYPE_CHECKING:
    from google.adk.code_executors.code_execution_utils import CodeExecutionInput


class _Execution(Call):
    def answered(self, output: object) -> Outcome:
        """A text stands for what the code printed."""
        if isinstance(output, str):
            utilities = sys.modules["google.adk.code_executors.code_execution_utils"]
            output = utilities.CodeExecutionResult(stdout=output)
        return super().answered(output)


def _execute(original: Callable[..., object]) -> Callable[..., object]:
    def execute(
        executor: object, invocation_context: object, code_execution_input: CodeExecutionInput
    ) -> object:
        scope = current()
        if scope is None or scope.has_tape_of_format_1:
            return original(executor, invocation_context, code_execution_input)

        def make(given: Arguments) -> object:
            return original(executor, invocation_context, dataclasses.replace(code_execution_input, **given))

        return scope.call(_Execution(TOOL, "execute_code", {"code": code_execution_input.code}), make)

    return execute


def install(module: ModuleType, patches: Patches) -> None:
    wrap_everywhere(module.BaseCodeExecutor, ("execute_code",), _execute, patches)
