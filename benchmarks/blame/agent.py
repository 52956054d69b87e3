"""Runs `blame` on a case: for real, on a recorded agent, or on forks that are only drawn."""

import json
from dataclasses import dataclass

from airline import Airline, Reply
from faults import Case

import agentvcr_nb as vcr
from agentvcr_nb.experiments.inquiry import Inquiry
from agentvcr_nb.experiments.search import Sample, Search


@dataclass(frozen=True)
class Outcome:
    answer: int | str
    """The position of the reply that is blamed, or else the verdict."""
    likeliest: int
    confidence: float
    calls: int
    forks: int


@dataclass
class World:
    """What a fork does not rewind."""

    airline: Airline
    case: Case
    is_recording: bool = True


world: World


def _read(message: dict) -> Reply:
    if calls := message.get("tool_calls"):
        return Reply("agent", "", calls[0]["function"]["name"], calls[0]["function"]["arguments"])
    return Reply(message["name"], message["content"].partition("\N{ZERO WIDTH SPACE}")[0])


def _replies(messages: list[dict]) -> list[Reply]:
    return [_read(message) for message in messages if message["role"] in ("user", "assistant")]


@vcr.llm
def model(messages: list[dict]) -> dict:
    earlier = _replies(messages)
    reply, words = world.case.recorded[len(earlier)], ""
    if not world.is_recording:
        reply, words = world.case.reply(earlier)
    message = {"role": "assistant", "name": reply.role, "content": reply.text}
    if words:
        message["content"] += f"\N{ZERO WIDTH SPACE}{words}"
    if reply.tool:
        call = {"name": reply.tool, "arguments": reply.arguments}
        message["tool_calls"] = [{"id": f"call_{world.case.chance.getrandbits(60)}", "function": call}]
    return message


@vcr.tool(safe=True)
def use_tool(name: str, arguments: str, writes: list[list[str]]) -> str:
    """The earlier writes are an argument, so the database need not be recorded."""
    before = tuple(Reply("agent", "", *write) for write in writes)
    return world.airline.result(before, Reply("agent", "", name, arguments))


@vcr.track
def converse(speakers: list[str]) -> str:
    messages, writes = [], []
    for speaker in speakers:
        message = model([{"role": "system", "content": f"You are the {speaker}."}, *messages])
        messages.append({**message, "role": "user"} if speaker == "user" else message)
        if (reply := _read(message)).tool:
            messages.append({"role": "tool", "content": use_tool(reply.tool, reply.arguments, writes[:])})
            if reply.is_a_write:
                writes.append([reply.tool, reply.arguments])
    return json.dumps([message for message in messages if message["role"] != "tool"])


def for_real(airline: Airline, case: Case) -> Outcome:
    global world
    world = World(airline, case)
    converse([reply.role for reply in case.recorded])
    world.is_recording = False
    found = vcr.last().blame(lambda run: case.passes(_replies(json.loads(run.result))), progress=False)
    steps = found.df
    answer = found.verdict if found.step is None else steps.step.tolist().index(found.step.index)
    return Outcome(
        answer, int(steps.probability.argmax()), found.confidence, found.spent.calls, len(found.forks)
    )


def drawn(airline: Airline, case: Case) -> Outcome:
    count = len(case.recorded)
    search = Search(range(count, 0, -1), [(reply.role, bool(reply.text)) for reply in case.recorded])
    inquiry, samples = Inquiry(search, range(count), 0.9, 60), []
    while (at := inquiry.choose(samples)) is not None:
        samples.append(Sample(at, *case.fork(at)))
    belief = inquiry.weigh(samples)
    answer = {search.start: "start", search.spread: "spread"}.get(belief.answer, belief.answer)
    calls = sum(count - sample.start for sample in samples)
    likeliest = int(belief.chances[:count].argmax())
    return Outcome(
        answer if belief.is_settled else "undecided", likeliest, belief.confidence, calls, len(samples)
    )
