"""Errors and warnings. Each says what happened, where, and what to do next."""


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
