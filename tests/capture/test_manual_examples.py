import re

from tests.capture.frameworks.works import DOCS

TESTED = {"frameworks.md": ["LangGraph and LangChain", "PydanticAI"], "framework-notes.md": ["A2A"]}
"""The headings whose examples the tests of those frameworks run, each in its own environment."""


def test_no_example_for_a_framework_goes_untested():
    for page, tested in TESTED.items():
        sections = re.split(r"^## ", (DOCS / page).read_text(), flags=re.MULTILINE)
        assert [section.partition("\n")[0] for section in sections if "```py" in section] == tested
