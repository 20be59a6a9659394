"""Which of a recording's times can be believed. Whatever runs it pays for every second, even an empty one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cofpv_protocol.messages import SECOND_NS

HOUR_NS = 3600 * SECOND_NS
LEAP_NS = 60 * SECOND_NS  # a command may be this old when it is recorded. A message that leads by more is mistaken
MOST_STRAYS = 30  # in a row: a second's ticks
BREAK_NS = SECOND_NS // 10  # three ticks
# What a break costs, in the time that a run takes to fill as much of one wearer's table with `unknown`: 0.7 s an hour.
# The engine is ticked through its start; up to an hour of it gets rows; beyond that it only takes room in the report.
TICKED_NS, TICKED_COST, LONGEST_FILLED_NS, UNFILLED_COST = 16 * SECOND_NS, 12, HOUR_NS, 1 / 14
MAX_COST_NS = 20 * HOUR_NS  # and as much again as the recorded time itself costs


@dataclass(frozen=True)
class Times:
    end_ns: int
    strays_ns: frozenset[int]  # the times that are not believed
    recorded_ns: int  # outside the breaks
    too_empty: bool


def believed_times(told: Sequence[tuple[int, bool]], wearers: int) -> Times:
    """From the time of each of the hub's inputs, and whether it is a tick or a stop, which are never back-dated."""
    kept, strays, at = [0], set[int](), 0
    while at < len(told):
        time_ns = told[at][0]
        if time_ns - kept[-1] > LEAP_NS:
            following = told[at : at + MOST_STRAYS + 1]
            back = next((step for step, (ns, sure) in enumerate(following) if sure and ns < time_ns - LEAP_NS), None)
            if back or (len(following) <= MOST_STRAYS and too_empty([kept[-1], time_ns], wearers)):
                strays.update(ns for ns, _ in following[:back] if ns - kept[-1] > LEAP_NS)
                at += back or len(following)
                continue
        kept.append(max(time_ns, kept[-1]))
        at += 1
    recorded_ns = sum(after - before for before, after in pairwise(kept) if after - before <= BREAK_NS)
    return Times(kept[-1], frozenset(strays), recorded_ns, too_empty(kept, wearers))


def too_empty(times_ns: Iterable[int], wearers: int) -> bool:
    """Whether the breaks between these times, which are in order, are past the limit."""
    return wearers * sum(cost_ns(after - before) for before, after in pairwise(times_ns)) > MAX_COST_NS


def cost_ns(step_ns: int) -> float:
    """Of a break, for each wearer. Time that was recorded counts the other way."""
    if step_ns <= BREAK_NS:
        return -TICKED_COST * max(step_ns, 0)
    return TICKED_COST * min(step_ns, TICKED_NS) + step_ns * (1 if step_ns <= LONGEST_FILLED_NS else UNFILLED_COST)
