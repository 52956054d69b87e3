"""LangSmith runs: exported, listed by the SDK, nested, or as they were sent for ingestion."""

from collections.abc import Iterator

from ..steps.draft import Draft, Facts, Reading
from ..steps.pieces import Piece
from ..values.fields import Fields, fold
from ..values.langchain_tools import arguments_of
from ..values.times import moment, seconds
from ..values.tokens import first_known, usage_of
from .openinference import take_tool_message

NAME = "LangSmith"
_KINDS = {"llm": "llm_call", "embedding": "llm_call", "tool": "tool_call", "retriever": "memory_call"}
_OWN_METADATA = ("ls_", "lc_", "langsmith_", "langchain_", "langgraph_", "checkpoint_", "usage_metadata")


def matches(record: Fields) -> bool:
    runs = [record, *record.each("post", "patch")]
    return any(run.has("dotted_order") or (run.has("run_type") and run.has("start_time")) for run in runs)


def read(records: list[Fields]) -> Reading:
    merged: dict[str, dict[str, object]] = {}
    # The record that ends a run is merged last, so that its fields win wherever it stands in the file.
    for position, run in enumerate(sorted(_runs(records), key=lambda run: run.has("end_time"))):
        held = merged.setdefault(_id(run) or f"#{position}", {})
        spelled = {fold(key): key for key in held}
        held |= {spelled.get(fold(key), key): v for key, v in run.raw.items() if v not in (None, {}, [])}
    runs = [Fields(run) for run in merged.values()]
    return Reading([_draft(run) for run in runs], Facts(runs[0].text("trace_id") if runs else ""))


def split(records: list[Fields]) -> list[Piece]:
    return [Piece([run], [_id(run), run.text("parent_run_id"), _trace_id(run)]) for run in _runs(records)]


def facts_of(records: list[Fields]) -> Facts:
    """LangSmith's own `session_id` is the project's."""
    outermost = min(records, key=lambda run: (run.text("dotted_order").count("."), run.has("parent_run_id")))
    root = Fields({k: v for run in records if _id(run) == _id(outermost) for k, v in run.without().items()})
    facts = Facts(_trace_id(root) or _id(root), root.text("name") or None)
    for run in (run for run in records if _id(run) == _id(root)):
        metadata = run.sub("extra").sub("metadata") or run.sub("metadata")
        facts.about |= {k: v for k, v in metadata.raw.items() if not k.lower().startswith(_OWN_METADATA)}
    facts.about |= {name: Fields(held).get("avg") for name, held in root.sub("feedback_stats").raw.items()}
    facts.about |= {"project": root.get("session_name"), "example_id": root.get("reference_example_id")}
    return facts


def _trace_id(run: Fields) -> str:
    return run.text("trace_id") or run.text("dotted_order").partition(".")[0].partition("Z")[2]


def _runs(records: list[Fields], parent: str | None = None) -> Iterator[Fields]:
    for record in records:
        if record.has("post", "patch"):
            yield from _runs(record.each("post") + record.each("patch"))
        else:
            yield Fields({**record.without("child_runs"), **({"parent_run_id": parent} if parent else {})})
            yield from _runs(record.each("child_runs"), _id(record))


def _id(run: Fields) -> str:
    """The JavaScript SDK sends a `patch` with its id only in the URL, and at the end of `dotted_order`."""
    return run.text("id", "run_id") or run.text("dotted_order").rpartition(".")[2].partition("Z")[2]


def _draft(run: Fields) -> Draft:
    start = moment(run.get("start_time"))
    draft = Draft(_KINDS.get(run.word("run_type"), "agent"), run.text("name"), start)
    draft.duration_s = seconds(start, moment(run.get("end_time")))
    above = run.text("dotted_order").split(".")[-2:-1]
    draft.id = _id(run)
    draft.parent_id = run.text("parent_run_id") or "".join(above).partition("Z")[2]
    draft.input, draft.output = run.json("inputs"), run.json("outputs")
    draft.data = run.without("inputs", "outputs", "name", "start_time", "end_time", "events", "operation")
    if error := run.text("error"):
        draft.error, draft.data["traceback"] = error.partition("Traceback (most")[0].strip() or error, error
    metadata = run.sub("extra").sub("metadata") or run.sub("metadata")
    draft.agent = metadata.text("lc_agent_name") or None
    draft.cost_usd = run.number("total_cost")
    stated = first_known(usage_of(run), usage_of(metadata.sub("usage_metadata")))
    if draft.kind == "llm_call":
        draft.read_bodies()
        draft.model = (
            draft.model or metadata.text("ls_model_name") or Fields(draft.input).text("model") or None
        )
        tokens = [event.get("time") for event in run.each("events") if event.word("name") == "new_token"]
        draft.first_token_s = seconds(start, moment(run.get("first_token_time") or next(iter(tokens), None)))
    elif draft.kind == "tool_call":
        draft.call_id = run.sub("extra").text("tool_call_id") or metadata.text("tool_call_id")
        if isinstance(given := arguments_of(_only(draft.input, "input")), dict):
            draft.input = given
        draft.output = _only(draft.output, "output")
        take_tool_message(draft)
    # The server writes zeros on every run that used no model.
    if stated.input_tokens or stated.output_tokens:
        draft.usage = first_known(draft.usage, stated)
    return draft


def _only(value: object, key: str) -> object:
    """LangSmith wraps a value that is no dict, as in `{"output": value}`. This takes it out again."""
    if isinstance(value, dict) and [*map(fold, value)] == [key]:
        return Fields(value).get(key)
    return value
