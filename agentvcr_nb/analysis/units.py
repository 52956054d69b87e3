"""Amounts as people read them."""

import math


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def money(usd: float) -> str:
    if usd >= 1 or usd == 0:
        return f"${usd:,.2f}"
    return f"${usd:.{max(3, 2 - math.floor(math.log10(abs(usd))))}f}"


def seconds(duration: float) -> str:
    if duration < 1:
        return f"{duration * 1000:.{0 if duration >= 0.01 else 2}f} ms"
    if duration < 120:
        return f"{duration:.1f} s"
    return f"{duration / 60:.1f} min" if duration < 7200 else f"{duration / 3600:.1f} h"
