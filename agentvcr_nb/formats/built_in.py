"""Registers the readers and writers that come with the package."""

from collections.abc import Callable, Iterable
from typing import IO

from .masked import MaskedRun
from .readers import (
    agent_vcr,
    agents,
    atif,
    cassettes,
    claude_code,
    har,
    jaeger,
    jsonl,
    langfuse,
    langsmith,
    mlflow,
    spans,
    swe_agent,
    typed,
)
from .registry import Reader, add_reader, register_writer
from .writers import chrome, folded, messages, otlp, tabular
from .writers import jsonl as jsonl_writer
from .writers import typed as typed_writer


def register() -> None:
    # The last reader is asked first. Other formats hold spans too, so that reader is asked after them.
    of_tracers = (mlflow, langfuse, langsmith, agent_vcr, jsonl, typed)
    for reader in (spans, jaeger, har, cassettes, claude_code, atif, swe_agent, *agents.READERS, *of_tracers):
        add_reader(Reader.of_module(reader))

    _write_text(jsonl_writer.write, ".jsonl", ".ndjson")
    _write_text(typed_writer.write, ".jsonpickle")
    _write_text(otlp.write, ".otlp.json", ".otlp.jsonl", ".otlp", ".json")
    _write_text(messages.write, ".chat.jsonl", ".messages.jsonl")
    register_writer(".parquet", tabular.write_parquet)
    register_writer(".csv", tabular.write_csv)
    _write_text(chrome.write, ".chrome.json", ".perfetto.json", ".speedscope.json", ".trace.json")
    _write_text(folded.write, ".folded")
    _write_text(_page, ".html", ".htm")


def _write_text(pieces: Callable[[MaskedRun], Iterable[str]], *endings: str) -> None:
    """Registers a writer that gives its file as pieces of text."""

    def write(run: MaskedRun, file: IO[bytes]) -> None:
        file.writelines(piece.encode(errors="replace") for piece in pieces(run))

    for ending in endings:
        register_writer(ending, write)


def _page(run: MaskedRun) -> list[str]:
    from ..views.page import page

    return [page(run.with_previews())]
