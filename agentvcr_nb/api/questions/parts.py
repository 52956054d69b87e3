"""The question for a part of the front end."""

from importlib.resources import files
from typing import Annotated

from msgspec import Meta

from ...errors import VCRError
from ..run_view import RunView
from .base import Reading


class AskPart(Reading[str], tag="part"):
    """The script of a part of the front end that is too large to be sent with every widget."""

    name: Annotated[str, Meta(pattern=r"^[\w-]{1,60}$")]

    def script(self) -> str:
        """It needs no run, so a widget that has none in view can answer too."""
        file = files("agentvcr_nb") / "views" / "bundles" / f"part-{self.name}.js"
        if not file.is_file():
            raise VCRError(
                f"The front end has no part {self.name!r}. Restart the kernel and reload the page."
            )
        return file.read_text("utf-8")

    def answer(self, view: RunView) -> str:
        return self.script()
