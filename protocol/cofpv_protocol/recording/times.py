"""Which of a recording's times can be believed. Whatever runs it pays for every second, even an empty one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.setup import TICK_HZ

HOUR_NS = 3600 * SECOND_NS
LEAP_NS = 60 * SECOND_NS  # ticks that are this far ahead of those on both sides, or last of all, are mistaken
MOST_STRAYS = TICK_HZ  # in a row
# Runs fill a break of up to an hour with `unknown`, and step over a longer one at about a sixth of that cost.
FILLED_BREAK_NS, STEPPED_BREAK_NS = HOUR_NS, HOUR_NS // 6
MAX_FILLED_NS, FILLED_PER_RECORDED = HOUR_NS, 10
MAX_EMPTY_NS = 24 * HOUR_NS


@dataclass(frozen=True)
class Times:
    end_ns: int
    strays_ns: frozenset[int]  # the times of ticks that are not believed
    too_empty_ns: int  # the time in its breaks, if that is past the limits


def believed_times(ticks_ns: Sequence[int]) -> Times:
    kept, strays, at = [0], set[int](), 0
    while at < len(ticks_ns):
        if ticks_ns[at] - kept[-1] > LEAP_NS:
            following = ticks_ns[at : at + MOST_STRAYS + 1]
            back = next((step for step, time_ns in enumerate(following) if time_ns < ticks_ns[at] - LEAP_NS), None)
            if back or (len(following) <= MOST_STRAYS and len(kept) > 1):
                strays.update(following[:back])
                at += back or len(following)
                continue
        kept.append(max(ticks_ns[at], kept[-1]))
        at += 1
    breaks_ns = [after - before for before, after in pairwise(kept) if after - before > 3 * SECOND_NS // TICK_HZ]
    empty_ns = sum(breaks_ns)
    filled_ns = sum(each if each <= FILLED_BREAK_NS else STEPPED_BREAK_NS for each in breaks_ns)
    allowance_ns = FILLED_PER_RECORDED * (kept[-1] - empty_ns)
    too_empty = filled_ns > MAX_FILLED_NS + allowance_ns or empty_ns > MAX_EMPTY_NS + allowance_ns
    return Times(kept[-1], frozenset(strays), empty_ns * too_empty)
