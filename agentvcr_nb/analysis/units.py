"""Amounts as people read them."""

import math


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def money(usd: float) -> str:
    if usd >= 1 or usd == 0:
        return f"${usd:,.2f}"
    return f"${usd:.{max(3, 2 - math.floor(math.log10(abs(usd))))}f}"


def seconds(duration: float) -> str:
    if duration < 0.01:
        return f"{duration * 1000:.2f} ms"
    if duration < 1:
        return f"{duration * 1000:.0f} ms"
    if duration < 120:
        return f"{duration:.1f} s"
    if duration < 7200:
        return f"{duration / 60:.1f} min"
    return f"{duration / 3600:.1f} h"
