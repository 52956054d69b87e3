"""What the figures share: colours, type, and labels that stay text."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

from ...analysis.units import counted, money, seconds
from ...data.step import Step
from ...state.previews import clip
from ...traces.base import ReadableRun

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

# Plotly cannot ask the page for its theme. So a figure has no background, and its greys read on any.
INK, QUIET, GRID, CLEAR = "#767d8a", "#7d8594", "rgba(125,133,148,0.22)", "rgba(0,0,0,0)"
ON_COLOUR, EDGE = "#ffffff", "rgba(0,0,0,0.3)"
"""Text on a strong colour, and the line that parts two bars."""
# These are the widget's, from widgets/src/styles.
BLUE, GREEN, VIOLET, TEAL, PINK = "#3b78e7", "#1a9e72", "#9a63e0", "#1d9fb8", "#d160a5"
AMBER, ERROR = "#e09112", "#e5484d"
SERIES = (BLUE, GREEN, VIOLET, TEAL, PINK, QUIET)
TALL_TOP = {"l": 16, "r": 24, "t": 88, "b": 48}
"""Margins that leave room for a legend of two lines."""
_KINDS = {
    "llm_call": ("model", BLUE),
    "tool_call": ("tool", GREEN),
    "memory_call": ("memory", VIOLET),
    "http_call": ("HTTP", TEAL),
    "agent": ("agent", QUIET),
    "message": ("message", PINK),
}


def look(kind: str, served: bool = False) -> tuple[str, str]:
    """A legend entry and its colour, which is pale for what was served from the tape."""
    name, colour = _KINDS.get(kind, ("other", QUIET))
    return (f"{name}, served", pale(colour)) if served else (name, colour)


def pale(colour: str, opacity: float = 0.25) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def plain(recorded: str) -> str:
    """Escapes recorded text, since Plotly reads tags, entities and TeX between dollar signs in labels."""
    return escape(recorded.encode("utf-8", "backslashreplace").decode(), quote=False).replace("$", "&#36;")


def hover(title: str, *lines: str | None) -> str:
    return "<br>".join([f"<b>{plain(title)}</b>", *(plain(line) for line in lines if line)])


def describe(step: Step, *more: str | None) -> str:
    """The text that shows while the pointer is over a step."""
    usage = step.usage
    facts: list[str] = [step.origin]
    if step.duration_s is not None:
        facts.append(seconds(step.duration_s))
    if step.model:
        facts.append(clip(step.model))
    if usage.input_tokens:
        facts.append(f"{counted(usage.input_tokens, 'token')} in, {usage.output_tokens or 0:,} out")
    asked, answered = step.preview
    outcome = None
    if step.error:
        outcome = f"raised {clip(step.error, 70)}"
    elif answered:
        outcome = f"→ {clip(answered, 70)}"
    return hover(f"{step.index}  {clip(step.name, 60)}", " · ".join(facts), clip(asked, 70), outcome, *more)


def amount(value: float, unit: str) -> str:
    if unit in ("tokens", "steps"):
        return counted(round(value), unit[:-1])
    return seconds(value) if unit == "seconds" else money(value)


def figure(
    run: ReadableRun, title: str, height: int, traces: list[dict[str, object]], **layout: object
) -> Figure:
    from plotly.graph_objects import Figure

    named = f"<b>{plain(clip(run.name or run.id[:8], 40))}</b>  {plain(title)}"
    base = {
        # The default template would add 7 KB to the notebook for each figure.
        "template": "none",
        "height": height,
        "title": {
            "text": named,
            "x": 0,
            "xref": "container",
            "y": 1,
            "yanchor": "top",
            "font": {"size": 14},
            "pad": {"l": 16, "t": 16},
        },
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "modebar": {"bgcolor": CLEAR, "color": pale(QUIET, 0.6), "activecolor": BLUE},
        "margin": {"l": 16, "r": 24, "t": 72, "b": 48},
        "legend": {
            "orientation": "h",
            "x": 1,
            "xanchor": "right",
            "y": 1,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "showlegend": True,
        "hovermode": "closest",
        "hoverlabel": {
            "bgcolor": "#262b33",
            "bordercolor": QUIET,
            "font": {"color": ON_COLOUR},
            "align": "left",
        },
    }
    return Figure(traces, base | layout)


def axis(title: str = "", **settings: object) -> dict[str, object]:
    text = {"text": title, "font": {"size": 12, "color": QUIET}, "standoff": 8}
    return {
        "title": text,
        "gridcolor": GRID,
        "zerolinecolor": GRID,
        "automargin": True,
        "tickfont": {"color": QUIET},
    } | settings


def step_axis(start: float, stop: float, *notes: str, **settings: object) -> dict[str, object]:
    """An axis of step indexes, with ticks at whole numbers only."""
    return axis(
        " · ".join(["step", *notes]),
        range=[start, stop],
        tickformat=",d",
        zeroline=False,
        dtick=1 if stop - start < 12 else None,
        **settings,
    )


def empty(run: ReadableRun, title: str, why: str) -> Figure:
    note = {"text": why, "showarrow": False, "xref": "paper", "yref": "paper", "font": {"color": QUIET}}
    hidden = {"visible": False}
    return figure(run, title, 150, [], annotations=[note], xaxis=hidden, yaxis=hidden)
