"""What a copied client takes from the machine that it is on, and so must find the same in a worker."""

import hashlib
import os
import re
import socket
from dataclasses import dataclass

_OF_CREDENTIALS = re.compile(r"^(AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|ANTHROPIC)_|API_KEY$|_TOKEN$|^HOME$")


def _credentials() -> str:
    found = sorted(pair for pair in os.environ.items() if _OF_CREDENTIALS.search(pair[0]))
    return hashlib.sha256(ascii(found).encode()).hexdigest()


@dataclass(frozen=True)
class Surroundings:
    """An empty field is no matter to any client."""

    host: str = ""
    credentials: str = ""
    """A hash of the variables that say whose credentials an SDK finds."""

    @staticmethod
    def here(*, is_local: bool, finds_credentials: bool) -> "Surroundings":
        host = socket.gethostname() if is_local or finds_credentials else ""
        return Surroundings(host, _credentials() if finds_credentials else "")

    def difference(self) -> str:
        is_elsewhere = self.host not in ("", socket.gethostname())
        if self.credentials and (is_elsewhere or self.credentials != _credentials()):
            return "a client has no key of its own, and could find other credentials in a worker"
        if is_elsewhere:
            return "a client's address is localhost, which is another machine in a worker"
        return ""
