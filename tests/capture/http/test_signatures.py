"""AWS refuses a request whose signature does not fit. This checks one as its documentation describes."""

import hashlib
import hmac
import re
from urllib.parse import quote

import pytest

from tests.capture.transports.clients import changed
from tests.providers.agents import AGENTS, KEY, setup


def is_signed(seen):
    found = re.match(
        r"\S+ Credential=\w+/(\S+), SignedHeaders=(\S+), Signature=(\w+)", seen.headers["authorization"]
    )
    scope, names, signature = found.groups()
    headers = "".join(f"{name}:{seen.headers[name]}\n" for name in names.split(";"))
    request = [seen.method, quote(seen.path), "", headers, names, hashlib.sha256(seen.body).hexdigest()]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{KEY}".encode()
    for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{seen.headers['x-amz-date']}\n{scope}\n{digest}"]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex() == signature


@pytest.mark.parametrize("name", ["bedrock-converse", "bedrock-invoke", "anthropic-bedrock-stream"])
def test_an_edited_bedrock_request_is_signed_again(name, shell, site):
    pytest.importorskip(AGENTS[name].module), pytest.importorskip("botocore")
    site.script += [lambda request: request.reply({"message": "No."}, 400)] * 2
    shell.run(setup(name, site.url, "ledger"))
    shell.run(f"%%record trace --quiet\n{AGENTS[name].call}", fails=True)
    changed(shell, "fork(0, model='us.anthropic.claude-other-v1:0', system='Be brief.')")
    first, edited = site.seen
    assert "claude-other" in edited.path and b"Be brief." in edited.body
    assert is_signed(first) and is_signed(edited)
