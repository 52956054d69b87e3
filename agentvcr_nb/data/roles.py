"""Tells which model calls belong together: those of the agent, of a simulated user, of a judge."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from .chat import Message

_START = 200
"""A prompt says who speaks within this many characters."""
_COMPARED_ROLES = 50
_WHO = re.compile(
    r"\b(?i:you(?: are|'re)|act as) (?:(?i:an?|the) |(?=[A-Z]))([\w' -]+?)"
    r"(?=$|[^\w' -]| (?:who|that|which|with|for|from|of|in|on|at|to|and|named|called|\w+ing)\b)"
)
_ANY_AGENT = {"agent", "assistant", "ai", "bot", "chatbot", "model", "helper", "system"}
_JOBS = {
    "judge": re.compile(r"(^|\bis to |\bplease )(judge|grade|evaluate|score|rate)\b", re.I),
    "user": re.compile(r"\b(simulat\w+|role-?play\w*|play\w*)( \w+){0,3} (user|customer)\b", re.I),
}


class Voice(NamedTuple):
    """What of a model call, as the agent made it, tells its role."""

    system: str
    opening: str
    """The first message after the system prompt. It stays the same while a conversation goes on."""
    tools: tuple[str, ...]
    site: str
    """Where the user's code made the call. Empty if that is not known."""
    agent: str | None


def voice_of(messages: list[Message], tools: Iterable[str], site: str, agent: str | None) -> Voice:
    """The first few messages are enough."""
    system = next((each["content"] for each in messages[:3] if each["role"] == "system"), "")
    opening = next((each["content"] for each in messages[:3] if each["role"] != "system"), "")
    return Voice(system, opening, tuple(sorted(tools)), site, agent)


def _who(prompt: str) -> str:
    """`judge` for "You are a strict judge.", and `player 2` for "You are Player 2."."""
    found = _WHO.search(prompt[:_START])
    words = found[1].lower().split() if found else []
    return " ".join(words[-2:] if words and words[-1].isdigit() else words[-1:])


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+", text.lower())


def _first_sentence(prompt: str) -> list[str]:
    return _words(re.split(r"[.!?]\s|\n", prompt.strip(), maxsplit=1)[0])


def _share_most_words(one: str, other: str) -> bool:
    """Whether the two could be one template, filled in differently."""
    pairs = [set(pairwise(_words(text))) for text in (one, other)]
    return 3 * len(pairs[0] & pairs[1]) >= min(map(len, pairs))


@dataclass
class _Role:
    first: Voice
    name: str
    openings: set[str] = field(default_factory=set)
    tools: set[tuple[str, ...]] = field(default_factory=set)
    sites: set[str] = field(default_factory=set)

    def add(self, voice: Voice) -> None:
        self.openings.add(voice.opening)
        self.tools.add(voice.tools)
        self.sites.add(voice.site)

    def shares_more_than_the_prompt(self, voice: Voice) -> bool:
        """Two parts of a program may both say "You are a helpful assistant"."""
        return voice.tools in self.tools or voice.site in self.sites or voice.opening in self.openings

    def takes(self, voice: Voice) -> bool:
        """For a voice whose system prompt is new, or missing."""
        first = self.first
        if voice.agent != first.agent:
            return False
        has_its_tools = bool(voice.tools) and voice.tools in self.tools
        has_its_site, has_its_opening = voice.site in self.sites, voice.opening in self.openings
        if not voice.system:
            if has_its_tools or (has_its_opening and not first.system):
                return True
            # A provider that keeps the conversation is sent the system prompt only once.
            return has_its_site and voice.tools in self.tools and bool(voice.site or not first.system)
        if not first.system or _who(voice.system) != _who(first.system):
            return False
        if has_its_tools and has_its_site and has_its_opening:
            return True
        starts_alike = _first_sentence(voice.system) == _first_sentence(first.system)
        is_related = has_its_tools or (starts_alike and (has_its_site or has_its_opening))
        return is_related and _share_most_words(voice.system, first.system)


def _name_for(voice: Voice) -> str:
    """It depends on no later call, so a branch that stops early has its parent's names."""
    prompt = (voice.system or voice.opening)[:_START]
    who = _who(prompt)
    if who and who not in _ANY_AGENT:
        return who
    if voice.agent:
        return voice.agent
    if voice.tools or who == "agent":
        return "agent"
    return next((job for job, words in _JOBS.items() if words.search(prompt)), "assistant")


class Roles:
    """The roles of one run. It is asked about the calls in order, and a fork goes on with new ones."""

    def __init__(self) -> None:
        self._roles: list[_Role] = []
        self._by_voice: dict[Voice, _Role] = {}
        self._by_prompt: dict[str, list[_Role]] = {}
        self._namesakes: Counter[str] = Counter()

    @property
    def names(self) -> list[str]:
        """In the order in which they first spoke."""
        return [role.name for role in self._roles]

    def of(self, voice: Voice) -> str:
        if voice not in self._by_voice:
            self._by_voice[voice] = role = self._role_for(voice)
            role.add(voice)
        return self._by_voice[voice].name

    def _role_for(self, voice: Voice) -> _Role:
        with_its_prompt = self._by_prompt.setdefault(voice.system, []) if voice.system else []
        for role in with_its_prompt:
            if role.shares_more_than_the_prompt(voice):
                return role
        recent = reversed(self._roles[-_COMPARED_ROLES:])
        with_its_prompt.append(next((role for role in recent if role.takes(voice)), None) or self._new(voice))
        return with_its_prompt[-1]

    def _new(self, voice: Voice) -> _Role:
        name = _name_for(voice)
        self._namesakes[name] += 1
        if self._namesakes[name] > 1:
            name = f"{name} ({self._namesakes[name]})"
        self._roles.append(_Role(voice, name))
        return self._roles[-1]
