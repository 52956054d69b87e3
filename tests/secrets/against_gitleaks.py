"""Lists the token shapes of gitleaks that are not masked: `python against_gitleaks.py gitleaks.toml`.

The file is `config/gitleaks.toml` of https://github.com/gitleaks/gitleaks. Its rules that go by a name beside
the value are left out. Each other rule gets random tokens, made from its pattern.
"""

import random
import re
import string
import sys
import tomllib
from re import _constants as op
from re import _parser

from agentvcr_nb.secrets.vault import vault

SAMPLES = 20
PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " "
CATEGORIES = {op.CATEGORY_DIGIT: string.digits, op.CATEGORY_WORD: string.ascii_letters + string.digits + "_"}


def alphabet(members):
    found = ""
    for kind, value in members:
        if kind is op.LITERAL:
            found += chr(value)
        elif kind is op.RANGE:
            found += "".join(map(chr, range(value[0], value[1] + 1)))
        elif kind is op.CATEGORY:
            found += CATEGORIES.get(value, " ")
    return [each for each in PRINTABLE if each not in found] if members[0][0] is op.NEGATE else found


def sample(parsed, rng):
    text = ""
    for kind, value in parsed:
        if kind is op.LITERAL:
            text += chr(value)
        elif kind is op.IN:
            text += rng.choice(alphabet(value))
        elif kind is op.ANY:
            text += "."
        elif kind is op.BRANCH:
            text += sample(rng.choice(value[1]), rng)
        elif kind is op.SUBPATTERN:
            text += sample(value[3], rng)
        elif kind in (op.MAX_REPEAT, op.MIN_REPEAT):
            count = rng.randint(value[0], min(value[1], value[0] + 40))
            text += "".join(sample(value[2], rng) for _ in range(count))
    return text


def main(path):
    with open(path, "rb") as file:
        rules = [
            rule for rule in tomllib.load(file)["rules"] if "{0,50}?" not in rule.get("regex", "{0,50}?")
        ]
    rng, whole = random.Random(0), 0
    for rule in rules:
        pattern = rule["regex"].replace("(?i)", "").replace(r"\z", "$").replace("[:alnum:]", "A-Za-z0-9")
        parsed = _parser.parse(re.sub(r"\(\?P<\w+>", "(", pattern))
        missed = [text for _ in range(SAMPLES) if vault.mask(text := sample(parsed, rng)) == text]
        whole += not missed
        if missed:
            print(f"{rule['id']}: {len(missed)} of {SAMPLES} missed, such as {missed[0][:70]!r}")
    print(f"{whole} of {len(rules)} rules are covered in full")


if __name__ == "__main__":
    main(sys.argv[1])
