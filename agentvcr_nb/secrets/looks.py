"""Tells ordinary data from a possible secret by the look of a value alone."""

import re

_PLACEHOLDER = re.compile(
    r"(?i:password|changeme|postgres|postgresql|redacted|required|optional|not[-_]?(needed|set|used|required)|placeholder"
    r"|undefined|string|[*xX.]+|(your|my|insert)[-_][a-z_-]+|\[secret:.*)|[A-Z_]*(KEY|TOKEN|SECRET|PASSWORD)|\$\w+"
)
_VARIABLE = re.compile(r"\$?(?:[A-Z]{2,14}_)+(?:KEY|TOKEN|SECRET|PASSWORD)")
_STATUSES = {
    *("yes", "no", "true", "false", "on", "off", "ok", "none", "null", "nil", "n/a", "unknown", "unset"),
    *("set", "missing", "present", "valid", "invalid", "expired", "revoked", "rotated", "active", "inactive"),
    *("enabled", "disabled", "approved", "denied", "granted", "pending", "required", "optional"),
    *("basic", "bearer", "digest", "oauth", "oauth1", "oauth2"),
}
_LONGEST_WORD = 14
_SEPARATORS = re.compile(r"[\s_.,:;/\\@()'!?-]+")
_PLAIN_PIECE = re.compile(
    r"\d{1,10}|[A-Za-z]{1,2}\d{1,2}|\d{1,4}[A-Za-z]{1,2}\d{0,2}|[A-Z]?[a-z]{2,14}+(?:[A-Z][a-z]{2,14}+){1,4}"
)
"""A number, a short code such as `q1` or `3rd`, or a few words in camel case."""
_ROOTED = re.compile(r"/|~[/\\]|\.\.?[/\\]|[A-Za-z]:\\|(?:s3|gs|file)://")
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*[a-z])(?=.*(?:\+|=|[^/]{16}))[A-Za-z0-9+/]{24,}=*")
_FILE = re.compile(
    r"[^:@?]+\.(?i:pdf|csv|tsv|jsonl?|txt|md|log|html?|xml|ya?ml|toml|ini|parquet|avro|xlsx?|docx?|pptx?|png|jpe?g"
    r"|gif|svg|webp|mp[34]|wav|zip|gz|tar|bin|pkl|py|js|sql|pem|crt|pub|p12|p8|key)"
)
_FOLDER = re.compile(r"(?:^|[/:])[A-Z]?[a-z]{3,14}(?:[_=-][a-z0-9_=-]*)?[/:]")
_SLUG = re.compile(r"(?=(?:.*?[a-z]{3}[a-z]*+){2})(?:(?:[a-z]{1,14}+|[a-z]?\d{1,8}+)(?:[_.:-]|\Z))++")
_SAYS_SECRET = re.compile(r"secret|token|key|pass|test|fake|dummy|live|prod|\bsk\b")
_TOKEN_LIKE = re.compile(r"[\w.+/=~:-]{16,}")
_CHANGE_OF_CASE = re.compile(r"[a-z][A-Z]")


def is_placeholder(value: str) -> bool:
    """Such a value is an ordinary word wherever else it stands."""
    return _PLACEHOLDER.fullmatch(value) is not None


def is_a_variables_name(value: str) -> bool:
    """Whether it says where a key is found, as `OPENAI_API_KEY` does."""
    return _VARIABLE.fullmatch(value) is not None


def is_status(value: str) -> bool:
    """Whether it is a word that is said about a key, such as `expired`."""
    return value.lower() in _STATUSES


def is_word(value: str) -> bool:
    is_plain_case = value[1:] == value[1:].lower() or value.isupper()
    return len(value) <= _LONGEST_WORD and value.isalpha() and is_plain_case


def is_file(value: str) -> bool:
    """Whether it starts or ends as the path of a file does. One key in 64 starts with a slash, too."""
    if _ROOTED.match(value):
        return not _BASE64.fullmatch(value)
    return _FILE.fullmatch(value) is not None


def is_path(value: str) -> bool:
    """Also a relative path, or the key of an object in a bucket."""
    if is_file(value):
        return True
    if "/" not in value or not _FOLDER.search(value) or "@" in value or "?" in value:
        return False
    return value.islower() or _is_made_of_words(value)


def _is_made_of_words(value: str) -> bool:
    return all(
        not piece or is_word(piece) or _PLAIN_PIECE.fullmatch(piece) for piece in _SEPARATORS.split(value)
    )


def is_ordinary(value: str) -> bool:
    """Whether it is a path, a sentence, or made of words and numbers, as a date or a host's name is."""
    is_sentence = value.count(" ") >= 3 and "=" not in value and not value.startswith("-----")
    return is_sentence or is_path(value) or _is_made_of_words(value)


def is_opaque(value: str) -> bool:
    """Whether it is long and means nothing to a reader, as a generated key does."""
    if not _TOKEN_LIKE.fullmatch(value) or is_path(value):
        return False
    if not any(map(str.isdigit, value)):
        return len(_CHANGE_OF_CASE.findall(value)) >= 3 and not _is_made_of_words(value)
    is_slug = len(value) < 200 and _SLUG.fullmatch(value) and not _SAYS_SECRET.search(value)
    return any(map(str.isalpha, value)) and not is_slug
