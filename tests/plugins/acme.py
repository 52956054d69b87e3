"""A small agent library that agentvcr_nb does not know. docs/plugins.md writes a plugin for it."""

import json
import threading
import urllib.request


class Skill:
    """A tool. With no function, it is the library's own, and appends its arguments to a file."""

    def __init__(self, name, function=None, file=None):
        self.name, self.function, self.file = name, function, file

    def use(self, arguments):
        if self.function:
            return self.function(**arguments)
        with open(self.file, "a") as file:
            print(*arguments.values(), file=file)
        return arguments


class Session:
    """An agent, with its conversation."""

    def __init__(self, url, skills, brief=""):
        self.url, self.brief, self.skills = url, brief, {skill.name: skill for skill in skills}
        self.turns = []
        self.requests_made = 0
        self._lock = threading.Lock()

    def ask(self, text):
        with self._lock:
            self.turns.append({"who": "user", "says": text})
            while True:
                reply = self._think()
                self.turns.append({"who": "assistant", "says": reply["says"]})
                if not reply["uses"]:
                    return reply["says"]
                for use in reply["uses"]:
                    result = self.skills[use["skill"]].use(use["with"])
                    self.turns.append({"who": "tool", "says": json.dumps(result)})

    def _think(self):
        self.requests_made += 1
        body = {"model": "acme-1", "brief": self.brief, "turns": self.turns, "skills": list(self.skills)}
        request = urllib.request.Request(
            f"{self.url}/v1/think", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)
