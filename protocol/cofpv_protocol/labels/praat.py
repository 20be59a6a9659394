"""Praat's TextGrid, which BORIS and ELAN both export. Its long and short forms hold the same texts and numbers."""

import re
from collections.abc import Iterator
from itertools import islice

from cofpv_protocol.labels.label import Label

ITEM = re.compile(r'"((?:[^"]++|"")*+)"?|(?<!\S)(-?\d[\d.eE+-]*+)')  # a text, or a number that stands by itself
MOST_ITEMS = 4_000_000
EMPTY = ("", "null")  # a tier has no gaps, so ELAN and BORIS fill them with these


def read_text_grid(text: str) -> Iterator[Label]:
    items = ((found[2] or found[1]).replace('""', '"').strip() for found in islice(ITEM.finditer(text), MOST_ITEMS))

    def take(count: int) -> list[str]:
        if len(taken := list(islice(items, count))) < count:
            raise ValueError("is a TextGrid that is cut off, or too long. Export it again")
        return taken

    def number(written: str) -> float:
        try:
            return float(written)
        except ValueError:
            raise ValueError(f'is a damaged TextGrid: "{written:.40}" stands where a number should') from None

    take(5)  # the file's type and class, its start and end, and the number of tiers, which BORIS can miscount
    for kind in items:
        tier, _, _, count = take(4)
        for index in range(1, int(min(max(0, number(count)), MOST_ITEMS)) + 1):
            *times, value = take(3 if kind == "IntervalTier" else 2)
            if value not in EMPTY:
                span_s = (number(times[0]), number(times[1])) if len(times) == 2 else None
                yield Label(tier, value, f"interval {index}", span_s)
