"""Numbers as text."""

from collections.abc import Sequence


def count(number: float) -> str:
    """Exact up to five digits, and otherwise to three, as in `1.06 G`."""
    if number < 100_000:
        return f"{number:,.0f}"
    for prefix in "kMGT":
        number /= 1000
        if number < 999.5:
            return f"{number:#.3g}".removesuffix(".") + f" {prefix}"
    return f"{number:,.0f} T"


def size(size_bytes: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if size_bytes < 1024:
            return f"{decimal(size_bytes)} {unit}"
        size_bytes /= 1024
    return f"{decimal(size_bytes)} GiB"


def decimal(number: float) -> str:
    return f"{number:,.1f}".removesuffix(".0")


def share(part: float, whole: float) -> str:
    """Only none is 0% and only all is 100%, since a rare path is not one that never runs."""
    if not whole:
        return "-"
    if part in (0, whole):
        return "100%" if part else "0%"
    fraction = part / whole
    return "<0.1%" if fraction < 0.001 else ">99.9%" if 0.999 < fraction < 1 else f"{fraction:.1%}"


def ratio(part: float, whole: float) -> str:
    return decimal(part / whole) if whole else "-"


def shape(dimensions: Sequence[int]) -> str:
    return f"({', '.join(map(str, dimensions))})"


def plural(number: int, noun: str, nouns: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"
