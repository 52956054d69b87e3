"""Whatever is typed as a path, a magic's line or a breakpoint, only `VCRError` comes out."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentvcr_nb import VCRError
from agentvcr_nb.magics import flags
from agentvcr_nb.runner import breakpoints
from agentvcr_nb.state import paths
from tests.state.values import quick

PIECES = [
    *"ab.[]()'\"\\ ,:-=<#\n\0é\ud800{}*",
    "0",
    "9" * 5000,
    "(" * 300,
    "not ",
    "await ",
    "yield",
    "lambda",
]
PIECES += [f" --{flag} " for flag in ("tools", "seed", "replay", "break", "store", "from", "at", "help")]
typed = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "parse", [paths.parse, flags.record, flags.fork, lambda text: breakpoints.parse([text])]
)
@settings(quick, max_examples=1500)
@given(text=typed)
def test_only_our_errors_come_out(parse, text):
    with contextlib.suppress(VCRError):
        parse(text)
