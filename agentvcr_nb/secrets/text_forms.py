"""Finds the secrets that a text names: in settings files, connection strings, headers, commands and JSON.

The same characters can be code, where `password=given` names a variable. A mask there would stop a fork in a
new process, so a bare word counts only in a form that code does not have.
"""

import csv
import re
import string
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import looks, names
from .names import Label, Rank
from .substrings import has, places


class Finding(NamedTuple):
    """A value in a text. It is a secret if its label says so."""

    start: int
    value: str
    label: Label


_ENDINGS = ("key", "token", "secret", "pass", "pw", "auth", "cred", "cookie")
"""Each name of a secret has one of these."""
_BY_A_RARE_LETTER = [
    re.compile(pattern)
    for pattern in (
        "k(?:ey(?P<key>)|(?<=tok)en(?P<token>)|(?<=cook)ie(?P<cookie>))",
        "p(?:ass(?P<pass>)|w(?P<pw>))",
        "c(?:red(?P<cred>)|(?<=sec)ret(?P<secret>))",
        "u(?<=au)th(?P<auth>)",
    )
]
"""The same endings, for a long text. Four searches for one letter each take half the time of eight."""
_LONG = 500
_IN_A_NAME = string.ascii_letters + string.digits + "_-"
_AFTER_ENDING = re.compile(
    r"(?P<rest>[\w-]{0,24}+)(?:(?P<closed>\\*+[\"']\]?)?(?:\*\*)?"
    r"(?P<sign>[ \t]*+(?::=|=>|:(?!:)|=(?!=)))(?:\*\*(?= ))?[ \t]*+"
    r"(?!\d{1,3}[,}\s])"
    r"|(?P<other>>|\] *\r?\n| (?=')|\\?[\"'](?=,)))"
)
"""The rest of a name, and what can bind it to a value. A small number, as a count of tokens, is none."""
_QUOTED = re.compile(
    r"""[bru]?(?:\\(["'])(?P<escaped>(?:(?!\\\1).){1,500})\\\1|"(?P<double>(?:[^"\\\n]|\\.){1,500}+)\""""
    r"""|'(?P<single>(?:[^'\\\n]|\\.|''){1,500}+)')"""
)
_BARE = re.compile(r"[\w+/!@#%^*~$-][^\s\"'`\\;,&<>()\[\]{}]{0,2000}+")
_TO_LINE_END = re.compile(
    r"[^\s\"'`\\{\[<(|>](?:[^\s\\]|\\[^nr\s]){0,2000}+(?=[ \t]*(?:[\r\n]|\\[nr]|\Z| #))"
)
_WHOLE_LINE = re.compile(r"[(<|>.=,;&?][^\s\"'\\]{3,500}+(?![^\r\n])")
"""A value in a `.env` file may start with any character."""
_TO_SEMICOLON = re.compile(r"\{(?P<braced>(?:[^}\n]|\}\}){1,500})\}|(?P<plain>[^;\"'\\\n{]{1,500})")
_LINE_START = re.compile(r"(?:\A|\n|\\n)(?P<indent>[ \t]*)(?:- |export )?(?:\*\*)?(?:[\w-]+\.)*\Z")
_SETTING_NEARBY = re.compile(r"(?i)\b(?:host(?:addr)?|dbname|user|port|sslmode)=[^\s,(]+(?:\s|[\"']|\Z)")
_SECTION = re.compile(r"(?:\A|\n|\\n)\[[\w .:-]+\][ \t]*(?:\r?\n|\\n)")
_SECTION_START = re.compile(r"(?:\A|\n)\[(?:[\w-]+\.)*\Z")
_BLOCK_START = re.compile(r"(?P<scalar>[|>][+-]?)?[ \t]*\r?\n")
_NEXT_SETTING = re.compile(r"(?:\{[^}\n]{0,500}+\}|[^;\s\"']{1,500}+); ?[A-Za-z][\w ]*=\S")
_TEMPLATE = re.compile(
    r"\$?\{\{.*\}\}|\$\{.*\}|\$\(.*\)|\{[\w.\[\]'\"!:() ]*\}|<[^<>]*>|%(?:\(\w+\))?s|%\w+%|\$[A-Z_0-9]+"
)
_FIELD = re.compile(r"\{[A-Za-z_][\w.\[\]'\"!:()]*\}")
_EXPRESSION = re.compile(r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]\w*(?:\.[A-Za-z_]+)+[,;)]*|[A-Za-z_]\w*[,;)]+")
_TYPES = {
    "str",
    "string",
    "bytes",
    "int",
    "bool",
    "boolean",
    "number",
    "text",
    "any",
    "object",
    "null",
    "none",
}
_SCHEME = re.compile(r"(?i:bearer|basic|token|api-?key|key|bot|negotiate|ntlm|sso-key) +(?=\S)")
_COOKIE = re.compile(r"(?:; ?)?[\w.-]+=([^\s;\"'\\]*)")
_ELEMENT = re.compile(r"([^<>\n]{1,500})</")
_BLOCK_LINE = re.compile(
    r"(?P<indent>[ \t]*)(?P<dash>- +)?(?:[\"']?(?P<key>[\w.-]+)[\"']?(?::(?= |$)| ?=) *)?"
    r"[\"']?(?P<value>[^\s\"']*)"
)
_PIECE = re.compile(
    r"""\\(["'])(?P<escaped>.*?)\\\1|"(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>(?:[^'\\\n]|\\.)*+)'"""
    r"|(?P<open>[\w\])]?[(\[]|\{)|(?P<close>[)\]}])|(?P<name>[A-Za-z_][\w-]*+)(?= ?[:=])"
)
_KEY_FOLLOWS = re.compile(r" ?[:=]")
_REACH = 20_000
"""How much of a text a nested value may take up."""
_DEEPEST = 12

_HEADER = re.compile(r'"?[\w -]{1,40}+"?(?P<between>[,;\t])[\w ,;\t"-]{1,2000}+\r?\n')
_URL_LOGIN = re.compile(r"://([^\s:/@\[\"'\\]*+)(?::(?!\[secret:)([^\s/\"'?]*[^\s/\"'?@]))?@")
_QUERY = re.compile(r"[?&]([\w-]{3,40})=([^\s&#'\"\\\[{]{8,})")
_BEARER = re.compile(r"Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{16,}=*)")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!-))++"
    r"(?:-----END [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)?"
)
_FLAG = re.compile(r"--([a-z][\w-]{2,40}) +(?=[^\s-])")
_SHORT_FLAG = re.compile(
    r"\b(?:curl\b[^\n]{0,500}? (?:-u|--user|--proxy-user)[ =]?\\?[\"']?[^\s:\"']*:"
    r"|(?:mysql\w*|mariadb)\b[^\n]{0,500}? -p(?! )|(?:sshpass|docker login|mongosh)\b[^\n]{0,500}? -p ?"
    r"|redis-cli\b[^\n]{0,500}? -a )\\?[\"']?([^\s\"'\\]+)"
)
_A_SHORT_FLAG = re.compile(r"-(?:(?<= -)[pua]|user)")
_COMMANDS = ("curl", "mysql", "mariadb", "sshpass", "docker login", "mongosh", "redis-cli")
_PAIR = re.compile(
    r""", ?(?:\\?["'][Vv]alue\\?["']: ?|b)?\\?["'](?:Bearer |Basic )?([^\s"'\\]{4,500})\\?["'] ?[)\]}]"""
)
_LOGIN = re.compile(r"""\(\\?["'][^"'\n]*["'], ?\\?["']([^"'\\\n]+)\\?["']\)""")

BETWEEN = "\0\n"
"""No pattern that `hints` uses matches across it, or reads it otherwise than as the end of a text."""
UNIQUE = "\0"
"""In a name, it stands for the start of the value's hash."""
TOKEN = Label(f"token{UNIQUE}", Rank.PASSWORD, Rank.NONE)
_IN_A_URL = Label(f"password in a URL{UNIQUE}", Rank.PASSWORD, Rank.NONE)
_TOKEN_IN_A_URL = Label(TOKEN.name, Rank.WEAK, Rank.NONE)
_IN_A_COMMAND = Label(f"password in a command{UNIQUE}", Rank.PASSWORD, Rank.NONE)


def find(text: str) -> list[Finding]:
    """The findings may overlap. Each pattern is behind a literal, which rules it out far faster."""
    found: list[Finding] = []
    if "Bearer " in text:
        found += (Finding(match.start(1), match[1], TOKEN) for match in _BEARER.finditer(text))
    if "-" in text and (" -" in text or "--" in text):
        found += _with_dashes(text)
    has_colon = ":" in text
    if has_colon and "://" in text:
        found += _in_urls(text)
    if has_colon or "=" in text or ">" in text or '"' in text or "'" in text:
        for ending, starts in _endings_in(_lower(text)):
            _collect_named(text, ending, starts, found)
    if "\n" in text and (header := _HEADER.match(text)):
        found += _in_columns(text, header["between"])
    return found


def _lower(text: str) -> str:
    """Only plain letters change, so each character keeps its place."""
    if text.isascii():
        return text.lower()
    return text.encode("latin-1", "replace").lower().decode("latin-1")


def _endings_in(lower: str) -> list[tuple[str, Iterable[int]]]:
    """The endings that the text has, each with where it starts."""
    if len(lower) < _LONG:
        return [(ending, places(ending, lower)) for ending in _ENDINGS if ending in lower]
    starts: dict[str, list[int]] = {ending: [] for ending in _ENDINGS}
    for pattern in _BY_A_RARE_LETTER:
        for match in pattern.finditer(lower):
            ending = str(match.lastgroup)
            starts[ending].append(match.end() - len(ending))
    return list(starts.items())


def hints(text: str) -> Iterator[int]:
    """A place near each finding, and some others. It leaves out the cells of a CSV text: see `is_a_table`.

    Each depends on a few characters around it only, so texts that `BETWEEN` joins keep their hints.
    """
    yield from places("Bearer ", text)
    if "-" in text:
        yield from places("PRIVATE KEY", text)
        yield from (flag.start() for flag in _FLAG.finditer(text) if names.label_of(flag[1]))
        if " -" in text:
            yield from (at for command in _COMMANDS for at in places(command, text))
    if has(text, "://"):
        yield from (match.start() for pattern in (_URL_LOGIN, _QUERY) for match in pattern.finditer(text))
    if any(sign in text for sign in ":=>\"'"):
        for ending, starts in _endings_in(_lower(text)):
            yield from (at for at in starts if _AFTER_ENDING.match(text, at + len(ending)))


def is_a_table(text: str) -> bool:
    """Whether it starts as a CSV text does."""
    return _HEADER.match(text) is not None


def _in_columns(text: str, between: str) -> Iterator[Finding]:
    """The cells of a CSV text whose column has the name of a secret."""
    lines = text.splitlines(keepends=True)
    heads = next(csv.reader(lines[:1], delimiter=between))
    labels = {at: label for at, head in enumerate(heads) if (label := names.label_of(head))}
    start = len(lines[0])
    for line in lines[1:] if labels else ():
        cells = next(csv.reader([line[:_REACH]], delimiter=between), [])
        for at, label in labels.items() if len(cells) == len(heads) else ():
            if cells[at] and (place := line.find(cells[at], sum(map(len, cells[:at])) + at)) >= 0:
                yield Finding(start + place, cells[at], label)
        start += len(line)


def _with_dashes(text: str) -> Iterator[Finding]:
    if "PRIVATE KEY" in text:
        yield from (Finding(match.start(), match[0], TOKEN) for match in _PRIVATE_KEY.finditer(text))
    for flag in _FLAG.finditer(text) if "--" in text else ():
        if (label := names.label_of(flag[1])) and not flag[1].startswith("no-"):
            value = _QUOTED.match(text, flag.end()) or _BARE.match(text, flag.end())
            if value and _is_an_argument(text, flag.start(), value):
                yield from _literal(value, label)
    if _A_SHORT_FLAG.search(text) and any(command in text for command in _COMMANDS):
        for match in _SHORT_FLAG.finditer(text):
            yield from _literal(match, _IN_A_COMMAND, 1)


def _is_an_argument(text: str, flag_start: int, value: re.Match[str]) -> bool:
    """A word after `--password` is not one in a sentence, or in a list of options."""
    if value.lastgroup or not value[0].isalpha():
        return True
    if value[0].isupper() or len(value[0]) < 4 or names.label_of(value[0]):
        return False
    line = text[text.rfind("\n", max(0, flag_start - 500), flag_start) + 1 : flag_start]
    return bool(line.strip()) and not re.match(r" [a-z]", text[value.end() : value.end() + 2])


def _in_urls(text: str) -> Iterator[Finding]:
    if "@" in text:
        for match in _URL_LOGIN.finditer(text):
            if match[2] and not _FIELD.search(match[2]):
                yield from _literal(match, _IN_A_URL, 2, placeholders=True)
            elif not match[2]:
                yield Finding(match.start(1), match[1], _TOKEN_IN_A_URL)
    if "=" in text:
        for match in _QUERY.finditer(text):
            name, value = match.groups()
            if len(value) > 24 and names.is_secret_in_transit(name, value):
                yield Finding(match.start(2), value, Label(name, Rank.PASSWORD, Rank.NONE))
            elif label := names.label_of(name):
                yield Finding(match.start(2), value, label)


def _literal(
    match: re.Match[str], label: Label, group: int | str | None = None, *, placeholders: bool = False
) -> Iterator[Finding]:
    """The value that was matched, unless it only stands for one."""
    group = group or match.lastgroup or 0
    value = match[group]
    if not _TEMPLATE.fullmatch(value) and (placeholders or not looks.is_placeholder(value)):
        yield Finding(match.start(group), value, label)


def _collect_named(text: str, ending: str, starts: Iterable[int], found: list[Finding]) -> None:
    end = 0
    for at in starts:
        if at < end:
            continue
        end = at + len(ending)
        if binding := _AFTER_ENDING.match(text, end):
            start = _start_of_name(text, at)
            label = names.label_of(text[start : binding.end("rest")])
            if label is None or text.startswith("[secret:", at - 1):
                pass
            elif binding["other"]:
                found += _without_a_sign(text, start, binding, label)
            else:
                for finding in _Assignment(text, start, binding, label).findings():
                    found.append(finding)
                    # A name within a value that is masked whole needs no look of its own.
                    if finding.start == binding.end() and finding.label.rank >= Rank.KEY:
                        end = finding.start + len(finding.value)


def _start_of_name(text: str, at: int) -> int:
    before = text[max(0, at - 60) : at]
    start = at - len(before) + len(before.rstrip(_IN_A_NAME))
    is_after_an_escape = text[start - 1 : start] == "\\" and start < at and text[start] in "nrt"
    return start + is_after_an_escape


def _at_most(label: Label, rank: Rank) -> Label:
    return Label(label.name, min(label.rank, rank), label.within)


def _without_a_sign(text: str, start: int, binding: re.Match[str], label: Label) -> Iterator[Finding]:
    """An element of XML, SQL's `PASSWORD '...'`, a name and its value as a pair, and a section of INI."""
    before, after = text[start - 1 : start], binding.end()
    if binding["other"] == ">":
        if before in ("<", ":") and (element := _ELEMENT.match(text, after)):
            yield from _literal(element, label, 1)
    elif binding["other"] == " ":
        if label.name == "PASSWORD" and (quoted := _QUOTED.match(text, after)) and quoted["single"]:
            yield from _literal(quoted, label)
    elif binding["other"].endswith(("'", '"')):
        if before in ("'", '"') and (pair := _PAIR.match(text, after)):
            yield from _literal(pair, _at_most(label, Rank.AMBIGUOUS), 1)
    elif _SECTION_START.search(text[max(0, start - 80) : start]):
        yield from _in_block(text, after, label, indent=None)


class _Assignment:
    """A name, a sign, and whatever follows them."""

    def __init__(self, text: str, start: int, binding: re.Match[str], label: Label) -> None:
        self.text, self.start, self.label = text, start, label
        self.at = binding.end()
        """Where the value starts."""
        self.sign = binding["sign"].strip()
        self.is_key = bool(binding["closed"])
        """Whether the name is in quotes, as in JSON."""
        self.is_tight = text[binding.end("rest") : self.at] == "="

    def findings(self) -> Iterator[Finding]:
        text, at, label = self.text, self.at, self.label
        if quoted := _QUOTED.match(text, at):
            yield from self._quoted(quoted)
        elif self._is_odbc() and (part := _TO_SEMICOLON.match(text, at)):
            if not (part["braced"] and _FIELD.fullmatch(part[0]) and looks.is_ordinary(part["braced"])):
                yield from _literal(part, label)
        elif self.is_tight and self.label.name.isupper() and (word := _WHOLE_LINE.match(text, at)):
            yield from _literal(word, label)
        elif text.startswith(("{", "[", "("), at):
            if not text.startswith("[secret:", at):
                yield from _in_brackets(text, at, label)
        elif self.sign == ":" and (opening := _BLOCK_START.match(text, at)):
            if line := self._line_start():
                inner = Label(label.name, label.rank, label.rank) if opening["scalar"] else label
                yield from _in_block(text, opening.end(), inner, len(line["indent"]), bool(opening["scalar"]))
        elif label.name.lower() in ("cookie", "set-cookie") and _COOKIE.match(text, at):
            yield from self._cookies()
        elif (scheme := _SCHEME.match(text, at)) and label.rank >= Rank.AMBIGUOUS:
            if bare := _BARE.match(text, scheme.end()):
                yield from _literal(bare, Label(label.name, Rank.AMBIGUOUS, Rank.NONE))
        else:
            yield from self._bare()

    def _line_start(self) -> re.Match[str] | None:
        before = self.text[max(0, self.start - 120) : self.start]
        return _LINE_START.search(before, max(0, before.rfind("\n")))

    def _is_odbc(self) -> bool:
        if not self.is_tight:
            return False
        before = self.text[max(0, self.start - 200) : self.start].removesuffix(" ")
        if before.endswith(";"):
            return "=" in before
        return _NEXT_SETTING.match(self.text, self.at) is not None

    def _quoted(self, quoted: re.Match[str]) -> Iterator[Finding]:
        group = quoted.lastgroup or 0
        value, start = quoted[group], quoted.start(group)
        if not self.is_key and self._ends_a_string(value, start - 1):
            return
        if _FIELD.search(value):
            return
        if scheme := _SCHEME.match(value):
            rest = value[scheme.end() :]
            if " " not in rest and not (looks.is_placeholder(rest) or _TEMPLATE.fullmatch(rest)):
                yield Finding(start + scheme.end(), rest, Label(self.label.name, Rank.AMBIGUOUS, Rank.NONE))
        elif " " in value and (self.label.rank < Rank.PASSWORD or _is_a_message(value)):
            yield from _literal(quoted, _at_most(self.label, Rank.AMBIGUOUS))
        elif len(value) >= 6 or self.label.rank is Rank.PASSWORD or not value.isalpha():
            yield from _literal(quoted, self.label)

    def _ends_a_string(self, value: str, quote_at: int) -> bool:
        """In `input("Password: ")`, the quote after the sign opens nothing."""
        if " " not in value and not value.startswith((")", ",", "+", "]", "}", ".", ";")):
            return False
        line = self.text[max(0, quote_at - 500) : quote_at].rpartition("\n")[2]
        return line.count(self.text[quote_at]) % 2 == 1

    def _cookies(self) -> Iterator[Finding]:
        at, label = self.at, Label("cookie", Rank.AMBIGUOUS, Rank.NONE)
        while cookie := _COOKIE.match(self.text, at):
            yield from _literal(cookie, label, 1)
            at = cookie.end()
            if self.label.name.lower() == "set-cookie":
                break

    def _bare(self) -> Iterator[Finding]:
        text, label = self.text, self.label
        bare = _BARE.match(text, self.at)
        if bare is None or (label.rank <= Rank.WEAK and len(bare[0]) < 16):
            return
        line = None if self.is_key else self._line_start()
        whole = line and _TO_LINE_END.match(text, self.at)
        if whole and not _EXPRESSION.fullmatch(whole[0]) and not whole[0].endswith((",", ";", '"', "'")):
            bare = whole
        elif text.startswith(("(", "["), bare.end()):
            return
        value = bare[0] if whole else bare[0].rstrip(".:?")
        if _TEMPLATE.fullmatch(value) or looks.is_placeholder(value):
            return
        if self._is_literal(value, ends_the_line=bare is whole):
            yield Finding(self.at, value, label)

    def _is_literal(self, value: str, *, ends_the_line: bool) -> bool:
        """Whether a value without quotes is data, and neither prose nor a variable's name."""
        if len(value) >= 8 and any(map(str.isdigit, value)):
            return not (self.is_key and self.label.rank < Rank.PASSWORD and value.isdigit())
        if looks.is_status(value) or value.lower() in _TYPES:
            return False
        if self.is_tight and self.label.name.isupper():
            return len(value) >= 8 or not _is_a_variable(value)
        following = self.text[self.at + len(value) : self.at + len(value) + 1]
        if _is_a_variable(value) or (following in (",", ")") and not self.is_key):
            return False
        if not (value.isidentifier() and looks.is_ordinary(value)):
            is_number = value.replace(".", "").isdigit()
            is_long_enough = len(value) >= 4 and (self.label.rank is Rank.PASSWORD or not is_number)
            return is_long_enough and (ends_the_line or self.is_tight or not looks.is_ordinary(value))
        return not self.is_key and self._takes_a_word(value, ends_the_line)

    def _takes_a_word(self, word: str, ends_the_line: bool) -> bool:
        """Whether this is libpq's form, a parameter of a URL, a flag, YAML or INI."""
        text, start = self.text, self.start
        if self.is_tight:
            is_flag_or_parameter = text.startswith("-", start) or text[start - 1 : start] in ("?", "&")
            if is_flag_or_parameter or _SETTING_NEARBY.search(text, max(0, start - 200), self.at + 200):
                return True
        if not ends_the_line or "_" in word:
            return False
        if self.sign == ":":
            return not _is_a_class(word)
        is_unindented = start == 0 or text[start - 1] not in " \t"
        return (self.is_tight and is_unindented) or bool(_SECTION.search(text, max(0, start - 2000), start))


def _is_a_class(word: str) -> bool:
    return word[0].isupper() and not looks.is_word(word)


def _is_a_variable(value: str) -> bool:
    """Whether code would more likely have this than a file of settings: `self.key`, `db_password`, `pw2`."""
    if _EXPRESSION.fullmatch(value):
        return True
    return value.isidentifier() and names.label_of(value) is not None


def _is_a_message(value: str) -> bool:
    """`{"password": "This field is required."}` is what a server says about a password."""
    return value[0].isupper() and value.count(" ") >= 2 and looks.is_ordinary(value)


def _nested(key: str, outer: Label) -> Label | None:
    """In a text, only what does not look ordinary is masked further down, since the text may be code."""
    label = names.entry_label(key, outer)
    if label is None or not label.is_sought:
        return None
    return _at_most(label, Rank.AMBIGUOUS)


def _in_brackets(text: str, at: int, label: Label) -> Iterator[Finding]:
    """The strings within a JSON, TOML or Python value. Those in a call or a subscript are only names."""
    holders: list[Label | None] = []
    current: Label | None = label
    strings: list[Finding] = []
    for piece in _PIECE.finditer(text, at, at + _REACH):
        kind = piece.lastgroup or ""
        holder = holders[-1] if holders else None
        if kind == "open":
            current = current if len(piece[0]) == 1 else None
            holders.append(current)
            if len(holders) > _DEEPEST:
                break
        elif kind == "close":
            holders.pop()
            if not holders:
                break
            current = holders[-1]
        elif kind == "name" or _KEY_FOLLOWS.match(text, piece.end()):
            current = holder and _nested(piece[kind], holder)
        elif current and not _FIELD.search(piece[kind]):
            strings += _literal(piece, _at_most(current, Rank.AMBIGUOUS))
    yield from strings
    if label.is_login and (login := _LOGIN.match(text, at)):
        yield from _literal(login, Label(label.name, Rank.KEY, Rank.NONE), 1)


def _in_block(
    text: str, at: int, label: Label, indent: int | None, is_scalar: bool = False
) -> Iterator[Finding]:
    """The values in the lines of YAML that are indented by more than `indent`, or in a section of INI."""
    for line in text[at : at + _REACH].split("\n"):
        parts = _BLOCK_LINE.match(line)
        assert parts
        if line.strip():
            if indent is None and line.startswith("["):
                return
            if indent is not None and len(parts["indent"]) + bool(parts["dash"]) <= indent:
                return
            if is_scalar:
                yield Finding(at + parts.end("indent"), line.strip(), label)
            elif parts["key"] or parts["dash"]:
                inner = _nested(parts["key"], label) if parts["key"] else _at_most(label, Rank.AMBIGUOUS)
                value = parts["value"]
                if inner and not (_TEMPLATE.match(value) or _EXPRESSION.fullmatch(value)):
                    yield Finding(at + parts.start("value"), value, inner)
        at += len(line) + 1
