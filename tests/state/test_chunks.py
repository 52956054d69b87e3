"""A large array or table is followed in chunks, and no kind of write is missed."""

import numpy as np
import pandas as pd
import pytest

from agentvcr_nb.state.values.chunks import chunked, is_large

ROWS = 20_000


def frame():
    return pd.DataFrame(
        {
            "x": np.arange(ROWS) / 3,
            "n": np.arange(ROWS),
            "when": pd.date_range("2024-01-01", periods=ROWS, freq="s", tz="UTC"),
            "text": pd.array([f"row {n}" for n in range(ROWS)], dtype="string"),
            "any": pd.Series([f"row {n}" for n in range(ROWS)], dtype=object),
            "kind": pd.Categorical(["a", "b"] * (ROWS // 2)),
            "maybe": pd.array(range(ROWS), dtype="Int64"),
        }
    )


def with_lists():
    return frame().assign(any=[[n] for n in range(ROWS)])


def cube():
    return np.arange(48_000.0).reshape(30, 40, 40)


WRITES = [
    *((frame, f"v.loc[9000, {name!r}] = v.loc[1, {name!r}]") for name in frame().columns),
    (frame, "v.loc[5, 'maybe'] = None"),
    (frame, "v['x']._values[7] = -1"),
    (frame, "v['any']._values[7] = 'other'"),
    (frame, "v.loc[0, 'x'] = -0.0"),
    (frame, "v['new'] = 1"),
    (frame, "v.rename(columns={'x': 'y'}, inplace=True)"),
    (frame, "v.drop(index=3, inplace=True)"),
    (frame, "v.sort_values('x', ascending=False, inplace=True)"),
    (frame, "v.index.name = 'row'"),
    (frame, "v.attrs['unit'] = 'm'"),
    (with_lists, "v.at[5, 'any'].append(1)"),
    (cube, "v[29, 39, 39] = 0"),
    (cube, "v.reshape(-1)[::9000][2] = 0"),
    (cube, "np.add(v, 1, out=v)"),
    (cube, "memoryview(v).cast('B')[70_000] ^= 1"),
    (lambda: cube().copy(), "v.resize(48_001, refcheck=False)"),
    (lambda: cube()[:, ::2], "v[3, 3, 3] = 0"),
    (lambda: cube().transpose(1, 0, 2), "v[3, 3, 3] = 0"),
    (lambda: np.asfortranarray(cube()).astype("m8[s]"), "v[3, 2, 1] = 0"),
    (lambda: np.array(["abc"] * ROWS), "v[9] = 'abd'"),
    (lambda: np.zeros(ROWS, [("a", "f8"), ("b", "U2")]), "v['b'][9] = 'x'"),
    (lambda: np.ma.array(cube()), "v[1, 1, 1] = np.ma.masked"),
]


def assert_equal(one, other):
    if isinstance(one, pd.DataFrame):
        pd.testing.assert_frame_equal(one, other)
    else:
        assert (type(one), one.dtype) == (type(other), other.dtype)
        np.testing.assert_array_equal(one, other)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize(("make", "write"), WRITES, ids=[write for _, write in WRITES])
def test_a_write_is_seen_and_both_values_can_be_made_again(make, write):
    value = make()
    before = chunked(value, None)
    assert is_large(value) and chunked(value, before) is before
    exec(write, {"v": value, "np": np})
    after = chunked(value, before)
    assert after is not before and chunked(value, after) is after
    assert_equal(before.value(), make())
    assert_equal(after.value(), value)


def test_a_number_beside_a_column_of_objects_keeps_the_pickle_of_those():
    value = pd.DataFrame({"city": pd.Series(["Oslo", "Lima"] * 20_000, dtype=object), "x": 0.5})
    before = chunked(value, None)
    value.loc[9000, "x"] = 1
    after = chunked(value, before)
    value.loc[7, "city"] = "Accra"
    last = chunked(value, after)
    assert after.parts[0] is before.parts[0] and last.parts[0] != after.parts[0]
    assert [each.value().at[9000, "x"] for each in (before, after, last)] == [0.5, 1, 1]
    assert [each.value().at[7, "city"] for each in (before, after, last)] == ["Lima", "Lima", "Accra"]


def test_one_cell_makes_one_new_chunk():
    value = frame()
    before = chunked(value, None)
    value.loc[9000, "x"] = 1
    old, new = ({chunk for part in each.parts for chunk in part} for each in (before, chunked(value, before)))
    assert len(new - old) == 1 and len(new) > 10
