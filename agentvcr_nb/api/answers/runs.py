"""Answers about a table of runs, and about a retest."""

from ..wire import Wire


class RunsColumn(Wire):
    """A column of the table. The run's id and name are the first, as one."""

    title: str
    is_number: bool
    total: str
    """The sum or the mean over the runs that match. Empty where neither means anything."""
    choices: list[str]
    """Filters to offer, if the column has few different values."""


class ListedRun(Wire):
    """A row of the table."""

    id: str
    name: str | None
    cells: list[str]
    """One for each column after the first."""


class RunPage(Wire):
    """One page of the runs that match."""

    total: int
    unfiltered: int
    start: int
    columns: list[RunsColumn]
    sort: tuple[int, bool] | None
    """The position of the column that gives the order, and whether that descends."""
    rows: list[ListedRun]
    problem: str | None
    """Why a filter was left out."""


class RetestCell(Wire):
    """A row of the retest: what came of one run under one variant."""

    outcome: str
    fork: str | None
    """The id of a fork that came out so."""
    passed: str
    """Such as "2/3", if there was more than one fork."""
    facts: str
    """What it cost and saved."""
    detail: str


class RetestRow(Wire):
    """A run that was retested."""

    id: str
    name: str | None
    about: str
    """What tells it from the other runs of that name."""
    cells: list[RetestCell | None]
    """One for each variant."""


class RetestVariant(Wire):
    """A column of the grid."""

    name: str
    outcomes: list[tuple[str, int]]
    """How often it had each, over all runs."""
    p_value: float | None


class RetestGrid(Wire):
    """One page of a retest's runs, those whose outcome changed first."""

    total: int
    """How many runs match."""
    facts: str
    notes: list[str]
    outcomes: list[tuple[str, int]]
    """How many runs had each under some variant."""
    variants: list[RetestVariant]
    rows: list[RetestRow]
