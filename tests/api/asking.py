"""Talks to a widget as its view does, with no browser."""

import json

import pytest


class View:
    def __init__(self, widget):
        self.widget, self.replies = widget, []
        widget.send = self.replies.append

    @property
    def head(self):
        return self.widget._scene["head"]

    def reply(self, question, *args, run=None):
        run = run or (self.head or {}).get("id", "")
        self.widget._handle_custom_msg(
            {"ticket": "t", "run": run, "question": question, "args": list(args)}, []
        )
        return json.loads(json.dumps(self.replies.pop(), allow_nan=False, ensure_ascii=False).encode())

    def ask(self, question, *args, run=None):
        reply = self.reply(question, *args, run=run)
        return pytest.fail(reply["error"]) if "error" in reply else reply["answer"]

    def draft(self, at, target, change, path=""):
        """The editor's text after `change` has been made to its JSON."""
        shown = json.loads(self.ask("document", at, target, path)["text"])
        change(shown)
        return {"target": target, "path": path, "text": json.dumps(shown)}
