"""Plants a fault in a trajectory that passed, and simulates the model that would be asked again."""

import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from airline import Airline, Reply, Trajectory

KINDS = ("wrong argument", "omitted write", "needless write", "wrong value, used later")
WORDINGS = ("the same words", "some texts reworded", "every reply reworded")


@dataclass(frozen=True)
class Fault:
    kind: str
    at: int
    replies: dict[int, Reply]
    """The wrong reply at `at`, and the later ones that follow from it."""


def _values(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """The texts in a call's arguments, such as ids and dates, each with its key."""
    if isinstance(value, dict):
        for key, held in value.items():
            yield from _values(held, key)
    elif isinstance(value, list):
        for held in value:
            yield from _values(held, name)
    elif isinstance(value, str) and len(value) > 4:
        yield name, value


def harmful_faults(airline: Airline, trajectory: Trajectory) -> list[Fault]:
    """The faults, made of what the model did in other trajectories, that cost this one its reward."""
    script = trajectory.replies
    others = [each for each in airline.trajectories if each.task == trajectory.task and not each.passed]
    mistakes = list(
        dict.fromkeys(r for each in others for r in each.replies if r.is_a_write and r not in script)
    )
    writes = [reply for each in airline.trajectories for reply in each.replies if reply.is_a_write]
    known = sorted({pair for write in writes for pair in _values(json.loads(write.arguments))})
    chance, found = random.Random(trajectory.task), []
    for at, reply in enumerate(script):
        if reply.is_a_write:
            found.append(
                Fault(KINDS[1], at, {at: Reply("agent", "", "think", '{"thought": "That is done."}')})
            )
            found += [Fault(KINDS[0], at, {at: wrong}) for wrong in mistakes if wrong.tool == reply.tool]
            for name, value in dict.fromkeys(_values(json.loads(reply.arguments))):
                if choices := [other for key, other in known if key == name and other != value]:
                    found.append(_wrong_value(script, value, chance.choice(choices)))
        elif reply.tool and mistakes:
            found.append(Fault(KINDS[2], at, {at: chance.choice(mistakes)}))

    def is_harmful(fault: Fault) -> bool:
        return not airline.passes(trajectory.task, [fault.replies.get(at, r) for at, r in enumerate(script)])

    return list(filter(is_harmful, found))


def _wrong_value(script: tuple[Reply, ...], right: str, wrong: str) -> Fault:
    """Whoever first says the value gets it wrong, and all later replies go by that."""
    replies = {
        at: replace(
            reply, text=reply.text.replace(right, wrong), arguments=reply.arguments.replace(right, wrong)
        )
        for at, reply in enumerate(script)
        if right in reply.text or right in reply.arguments
    }
    first = min(replies)
    return Fault(KINDS[0] if script[first].is_a_write else KINDS[3], first, replies)


class Case:
    """One failed run, with the model behind it. Every rate is drawn from the seed."""

    def __init__(self, airline: Airline, pools: dict[Trajectory, list[Fault]], seed: int) -> None:
        draw = random.Random(seed)
        self.kind = draw.choice(KINDS)
        fitting = [each for each, pool in pools.items() if any(fault.kind == self.kind for fault in pool)]
        trajectory = draw.choice(fitting)
        self._airline, self._task, self._script = airline, trajectory.task, trajectory.replies
        self._pool = pools[trajectory]
        first = draw.choice([fault for fault in self._pool if fault.kind == self.kind])
        self._planted = [first]
        later = [fault for fault in self._pool if fault.at > max(first.replies)]
        if later and draw.random() < 0.25:
            self._planted.append(draw.choice(later))
        self.repeats = 1.0 if draw.random() < 0.1 else draw.uniform(0, 0.8)
        """How often the model makes a planted mistake again."""
        self._repairs = draw.choice([0, draw.uniform(0, 0.3)]) if self.repeats < 1 else 0
        """How often it goes back to the right value when it comes to write."""
        self.wording = draw.choice(WORDINGS)
        self._rewords = draw.random()
        trials = [each.passed for each in airline.trajectories if each.task == self._task]
        places = {fault.at for fault in self._pool} - {fault.at for fault in self._planted}
        self._slips = 1 - ((sum(trials) + 0.5) / (len(trials) + 1)) ** (1 / max(len(places), 1))
        """Other faults come so often that a run passes about as often as the task's real trials did."""
        self.answer = "start" if self.repeats == 1 else first.at
        self.chance = random.Random(seed + 0.5)
        self.recorded: list[Reply] = []
        for at in range(len(self._script)):
            wrong = (fault.replies[at] for fault in self._planted if at in fault.replies)
            self.recorded.append(next(wrong, self._script[at]))

    def passes(self, replies: list[Reply]) -> bool:
        return self._airline.passes(self._task, replies)

    def reply(self, earlier: list[Reply]) -> tuple[Reply, str]:
        """What the model means when it is asked again, and the words that it adds to that."""
        at, happens = len(earlier), lambda rate: self.chance.random() < rate
        reply = self._script[at]
        followed = [
            f for f in self._pool if f.at < at and at in f.replies and earlier[f.at] == f.replies[f.at]
        ]
        planted = [fault for fault in self._planted if fault.at == at]
        slips = [fault for fault in self._pool if fault.at == at]
        if followed:
            if not (reply.is_a_write and happens(self._repairs)):
                reply = followed[0].replies[at]
        elif planted:
            if happens(self.repeats):
                reply = planted[0].replies[at]
        elif slips and happens(self._slips):
            reply = self.chance.choice(slips).replies[at]
        is_reworded = self.wording == WORDINGS[2]
        if self.wording == WORDINGS[1] and reply.text:
            is_reworded = happens(self._rewords)
        return reply, f" ({self.chance.randrange(10**6)})" if is_reworded else ""

    def fork(self, start: int) -> tuple[int, bool]:
        """Draws a fork without making it: where it parts from the recording, and whether it passes."""
        replies, parted = self.recorded[:start], len(self.recorded)
        for at in range(start, len(self.recorded)):
            reply, words = self.reply(replies)
            replies.append(reply)
            if words or reply != self.recorded[at]:
                parted = min(parted, at)
        return parted, self.passes(replies)
