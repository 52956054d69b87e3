"""What recording, reading and replaying cost, beside the peers. Writes the tables of docs/performance.md.

pip install -e ".[bench]"
python benchmarks/overhead [SECTION ...] [--rounds N]
"""

import argparse
import re
from pathlib import Path

from sections import SECTIONS

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"some of: {', '.join(SECTIONS)}")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")
    for name in options.sections or SECTIONS:
        tables = SECTIONS[name](options.rounds)
        print(tables, end="\n\n", flush=True)
        before, _, after = re.split(f"<!-- /?{name} -->", PAGE.read_text())
        PAGE.write_text(f"{before}<!-- {name} -->\n{tables}\n<!-- /{name} -->{after}")


if __name__ == "__main__":
    main()
