"""Errors and warnings. Each says what happened, where, and what to do next."""

import warnings


class VCRError(Exception):
    """The root of every error that agentvcr_nb raises."""


class EditError(VCRError):
    """An edit was refused. Nothing has run."""


class StepError(VCRError, IndexError):
    """A run has no such step."""


class StoreError(VCRError):
    """A store or a file cannot be read or written."""


class VCRWarning(UserWarning):
    """Something that the user should know, and that did not stop the run."""


def warn(text: str) -> None:
    # With a registry of its own, so that the same warning shows again in the next run.
    warnings.warn_explicit(text, VCRWarning, "agentvcr", 0, registry={}, module="agentvcr_nb")
