"""The questions about one run, as unions."""

from .branches import BranchQuestion, BranchReading
from .parts import AskPart
from .steps import StepQuestion

ReadingQuestion = StepQuestion | BranchReading
RunQuestion = StepQuestion | BranchQuestion | AskPart
"""The questions that `OpenRuns.answer` takes. None of them runs or changes anything."""
