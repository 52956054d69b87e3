"""Text that gives itself away as personal data by its look."""

_START, _END = r"(?:(?<![\w+.-])|(?<=\\[nrt]))", r"(?![\w-]|\.\d)"
PERSONAL = {
    "email": rf"{_START}(?<!\\)[\w.%+-]{{1,64}}@[\w-]{{1,63}}(?:\.[\w-]{{1,63}}){{0,8}}\.[A-Za-z]{{2,24}}",
    "card": rf"{_START}(?:[2-6]\d{{12,18}}|[2-6]\d{{3}}([ -])\d{{4,6}}\1\d{{4,5}}(?:\1\d{{4}})?){_END}",
    "phone": rf"{_START}(?:\+\d(?:[ .()-]{{0,2}}\d){{7,14}}|(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}"
    rf"|0\d{{1,4}}[ /]\d{{3,4}} ?\d{{3,5}}){_END}",
}
"""Off unless the user switches them on."""


def is_card_number(text: str) -> bool:
    """The Luhn check, which nine in ten other numbers fail."""
    digits = [int(digit) for digit in reversed(text) if digit.isdecimal()]
    return sum(sum(divmod(digit * (1 + at % 2), 10)) for at, digit in enumerate(digits)) % 10 == 0
