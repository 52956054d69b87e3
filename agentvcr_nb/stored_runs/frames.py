"""A listing as a DataFrame, with a type for each column."""

from __future__ import annotations

from datetime import UTC
from itertools import chain
from typing import TYPE_CHECKING, Any

from ..store.cells import Cell
from ..store.listing import Listing

if TYPE_CHECKING:
    import pandas as pd

_NONE = type(None)


def own_columns(found: Listing) -> list[str]:
    """The fields and then the scores, each in the order in which they first came."""
    fields = chain.from_iterable([each.fields for each in found.cells])
    scores = chain.from_iterable([each.scores for each in found.cells])
    return list(dict.fromkeys(chain(fields, scores)))


def frame(found: Listing) -> pd.DataFrame:
    import numpy as np
    import pandas as pd

    columns = {
        "id": _texts(found.id),
        "name": _texts(found.column("name")),
        "status": _texts(found.status),
        "parent": _texts(found.parent),
        "forked_at": _masked(found.forked_at, "int64"),
        "started": _times(found.started),
        "duration_s": np.array(found.duration_s, "float64"),
        "steps": np.array(found.steps, "int64"),
        "pinned": np.array(found.pinned, "bool"),
        "result": _typed(found.column("result")),
        "error": _texts(found.column("error")),
        "input_tokens": _masked(found.input_tokens, "int64"),
        "output_tokens": _masked(found.output_tokens, "int64"),
        "cost_usd": np.array(found.cost_usd, "float64"),
        "notes": _texts(found.column("notes")),
    }
    columns |= {name: _typed(found.column(name)) for name in own_columns(found)}
    return pd.DataFrame(columns, copy=False)


def _texts(values: list[Any]) -> Any:
    import pandas as pd

    # With the type's name in its place, pandas would search all its types for each column.
    return pd.array(values, dtype=pd.StringDtype())


def _masked(values: list[Any], dtype: str) -> Any:
    import numpy as np
    import pandas as pd

    if None in values:
        missing = np.array([value is None for value in values], "bool")
        values = [value or 0 for value in values]
    else:
        missing = np.zeros(len(values), "bool")
    kind = pd.arrays.BooleanArray if dtype == "bool" else pd.arrays.IntegerArray
    return kind(np.array(values, dtype), missing)


def _times(seconds: list[float | None]) -> Any:
    import numpy as np
    import pandas as pd

    times = np.round(np.array(seconds, "float64") * 1e6).astype("datetime64[us]")
    return pd.array(times, dtype=pd.DatetimeTZDtype("us", UTC))


def _typed(values: list[Cell]) -> Any:
    """The narrowest type that holds all the values and a missing one."""
    import numpy as np
    import pandas as pd

    types = set(map(type, values)) - {_NONE}
    if types <= {str}:
        return _texts(values)
    if types == {bool}:
        return _masked(values, "bool")
    if types == {int} and all(-(2**63) <= value < 2**63 for value in filter(None, values)):
        return _masked(values, "int64")
    if float in types and types <= {bool, int, float}:
        return np.array(values, "float64")
    # A Series, since pandas would look for a better type in an array.
    return pd.Series(np.fromiter(values, object, len(values)), dtype=object)
