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

INK, QUIET, GRID, PAPER, ERROR = "#1f2733", "#66707f", "#e8ebf0", "#ffffff", "#d1242f"
# Each kind has a name in the legend, a strong colour, and a pale one for what was served from the tape.
_KINDS = {
    "llm_call": ("model", "#3f6fd1", "#c3d3f3"),
    "tool_call": ("tool", "#b8690f", "#f1d7b4"),
    "memory_call": ("memory", "#16857a", "#b5e0db"),
    "http_call": ("HTTP", "#8a56c2", "#dccbee"),
    "agent": ("agent", "#566173", "#d0d5dd"),
    "message": ("message", "#b04a86", "#eec6dd"),
}
_OTHER = ("other", "#6b7a3a", "#d6ddbd")


def look(kind: str, served: bool = False) -> tuple[str, str]:
    """A legend entry and its colour."""
    name, strong, pale = _KINDS.get(kind, _OTHER)
    return (f"{name}, served", pale) if served else (name, strong)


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
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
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
        "hoverlabel": {"bgcolor": PAPER, "bordercolor": QUIET, "font": {"color": INK}, "align": "left"},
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


def step_axis(start: float, stop: float, **settings: object) -> dict[str, object]:
    """An axis of step indexes, with ticks at whole numbers only."""
    return axis(
        "step",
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
