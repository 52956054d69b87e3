"""The shapes of the tokens that services issue.

The prefixes and lengths follow the rule set of gitleaks (July 2026), and the issuers' own docs for the model
providers that it lacks. `python tests/secrets/against_gitleaks.py` compares them with a newer rule set.
"""

from typing import NamedTuple

_HEX, _UPPER, _PLAIN = "[0-9a-fA-F]", "[A-Z0-9]", "[A-Za-z0-9]"
_WORD, _DASHED, _DOTTED, _BASE64 = r"\w", r"[\w-]", r"[\w.=-]", r"[\w+/]"


class Prefixed(NamedTuple):
    """Tokens that start with a text of their own."""

    prefixes: tuple[str, ...]
    rest: str
    """A pattern for what follows the prefix."""


def _at_least(length: int, alphabet: str, prefixes: str) -> Prefixed:
    ending = {_BASE64: "=*", _DOTTED: r"(?<!\.)"}.get(alphabet, "")
    return Prefixed(tuple(prefixes.split()), f"{alphabet}{{{length},}}{ending}")


def _exactly(length: int, alphabet: str, prefixes: str) -> Prefixed:
    """For a prefix that an ordinary id could have by chance."""
    return Prefixed(tuple(prefixes.split()), rf"{alphabet}{{{length}}}(?![\w+/])")


PREFIXED = (
    # Models, search and tracing.
    Prefixed(("sk-",), r"(?=[\w-]{0,200}\d|proj-|ant-)[\w-]{20,}"),
    _at_least(30, _PLAIN, "xai- pplx- hf_ api_org_ gsk_ r8_ csk-"),
    _at_least(24, _DASHED, "tvly- nvapi- jina_ wandb_v1_"),
    _at_least(30, _WORD, "lsv2_ pcsk_"),
    _exactly(32, _HEX, "fc-"),
    _at_least(40, _BASE64, "ABSK bedrock-api-key-"),
    # Clouds and hosting.
    _exactly(16, _UPPER, "AKIA ASIA ABIA ACCA"),
    _exactly(17, _UPPER, "A3T"),
    Prefixed(("AIza",), r"[\w-]{35}"),
    Prefixed(("ya29.",), r"[\w.-]{30,}[\w-]"),
    _at_least(28, _DASHED, "GOCSPX-"),
    _exactly(20, _PLAIN, "LTAI"),
    _at_least(64, _HEX, "doo_v1_ dop_v1_ dor_v1_ s-s4t2ud- s-s4t2af-"),
    _at_least(43, _DASHED, "fo1_ HRKU- tk-us- sha256~"),
    _at_least(100, _BASE64, "fm1a_ fm1r_ fm2_"),
    Prefixed(("v1.0-",), r"[0-9a-f]{24}-[0-9a-f]{100,}"),
    _at_least(32, _PLAIN, "ico- pul- p8e- pnu_"),
    # Code and packages.
    _at_least(30, _PLAIN, "ghp_ gho_ ghu_ ghs_ ghr_ rdme_ rubygems_ CLOJARS_"),
    _at_least(30, _WORD, "github_pat_ sgp_"),
    _at_least(20, _DOTTED, "glpat- glcbt- gldt- glffct- glft- glimt- glagent- gloas- glptt- glrt- glsoat-"),
    _at_least(20, _DASHED, "GR1348941"),
    Prefixed(("npm_",), r"[A-Za-z0-9]{36}"),
    _at_least(50, _DASHED, "pypi-AgE PMAK-"),
    _at_least(59, _PLAIN, "AKCp"),
    _exactly(59, _PLAIN, "cmVmd"),
    _exactly(26, _UPPER, "API-"),
    Prefixed(("pat.", "sat."), r"[\w-]{22}\.\w{24}\.\w{20}"),
    # Data and monitoring.
    Prefixed(("dapi",), r"[0-9a-f]{32}(?:-\d)?"),
    _exactly(38, _PLAIN, "4b1d"),
    _at_least(32, _DOTTED, "pscale_tkn_ pscale_oauth_ pscale_pw_ dt0c01."),
    _at_least(32, _BASE64, "glc_ glsa_ eyJrIjoi sntryu_"),
    _at_least(60, r"[\w+/=]", "sntrys_"),
    _at_least(20, _DASHED, "sb_secret_"),
    # Keepers of secrets.
    _at_least(90, _DASHED, "hvs. hvb."),
    _at_least(40, _PLAIN, "dp.pt. AGE-SECRET-KEY-1"),
    _at_least(100, _BASE64, "ops_eyJ"),
    Prefixed(("A3-",), r"[A-Z0-9]{6}-[A-Z0-9-]{29,30}"),
    # Money and goods.
    _at_least(16, _WORD, "sk_live_ rk_live_ sk_test_ rk_test_ sk_prod_ rk_prod_"),
    _at_least(24, _BASE64, "whsec_"),
    _at_least(22, _DASHED, "sq0atp- sq0csp-"),
    _exactly(60, _DASHED, "EAAA"),
    _at_least(32, _HEX, "shpat_ shpca_ shppa_ shpss_ shippo_live_ shippo_test_"),
    _at_least(12, _DASHED, "FLWSECK_TEST- FLWSECK-"),
    _at_least(43, _DOTTED, "duffel_live_ duffel_test_ fio-u-"),
    _exactly(54, _PLAIN, "EZAK EZTK"),
    _exactly(16, _PLAIN, "sm_aat_ sm_pat_ sm_sat_"),
    # Mail, chat and work.
    _at_least(20, _DASHED, "xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs-"),
    Prefixed(("xapp-",), r"\d-[\w-]{20,}"),
    _at_least(40, _BASE64, "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/"),
    Prefixed(("discord.com/api/webhooks/",), r"\d{15,}/[\w-]{60,}"),
    _at_least(60, _DOTTED, "SG. xkeysib-"),
    _exactly(32, _HEX, "SK"),
    _at_least(100, _PLAIN, "EAAM EAAC"),
    _at_least(40, _PLAIN, "lin_api_ ntn_"),
    Prefixed(("pat",), r"[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    # A JSON web token, and one in base64.
    _at_least(60, _BASE64, "ZXlKaGJHY2lPaU ZXlKMGVYQWlPaU"),
    Prefixed(("eyJ",), r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
)

WITH_INNER_TEXT = {
    "Q~": r"[\w~.]{3}\dQ~[\w~.-]{31,34}(?![\w~.-])",  # Microsoft Entra
    ":AA": r"\d{8,10}:AA[\w-]{33}(?![\w-])",  # Telegram
    ".atlasv1.": r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}",  # Terraform
    ".acc": r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}",  # Authress
    "_mmk": r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk\b",  # MaxMind
    "/webhookb2/": r"(?<=\.webhook\.office\.com/webhookb2/)[\w@/-]{100,}",  # Microsoft Teams
}
"""Tokens with no prefix: a text that each has somewhere, and its pattern."""
