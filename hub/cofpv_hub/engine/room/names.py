"""The names that each track has had, and what they were in hindsight."""

import math
from itertools import pairwise

from cofpv_calib.looks import NOBODY
from cofpv_hub.engine.room.identity import Track
from cofpv_hub.engine.timeline import Timeline

SETTLED_S = 20.0  # a name that was given up sooner was a mistake, and not someone else in the same seat
NOTICED_S = 6.0  # how long it takes to see that someone else is in the seat
MOST_TRACKS = 20_000  # bounds a live session's memory; an hour of six people has a few hundred


class NameLog:
    def __init__(self) -> None:
        self._names: dict[tuple[int, int], Timeline[int | None]] = {}

    def note(self, wearer: int, key: int, time_s: float, track: Track) -> None:
        if track.person != NOBODY or track.refuted or track.pinned:
            if len(self._names) >= MOST_TRACKS:
                del self._names[next(iter(self._names))]
            self._names.setdefault((wearer, key), Timeline(None)).set(time_s, track.person)

    def correct(self, wearer: int, key: int, person: int) -> None:
        """The track's present name was wrong for as long as it has had it."""
        if names := self._names.get((wearer, key)):
            names.values[-1] = person

    def at(self, wearer: int, key: int, time_s: float) -> int | None:
        """A person, NOBODY for a bystander, or None if nothing is known."""
        names = self._names.get((wearer, key))
        return names.at(time_s) if names else None

    def in_hindsight(self) -> "NameLog":
        """Each lasting name, reaching back over the time when the track had none or a mistaken one."""
        result = NameLog()
        for track, names in self._names.items():
            spans = zip(names.times_s, [*names.times_s[1:], math.inf], names.values[1:], strict=True)
            lasting = [(end_s, person) for start_s, end_s, person in spans if end_s - start_s >= SETTLED_S]
            # A name that was doubted, and then given back, was right all along.
            lasting[1:-1] = [
                span for last, span, then in zip(lasting, lasting[1:], lasting[2:], strict=False) if last[1] != then[1]
            ]
            result._names[track] = settled = Timeline(lasting[0][1])
            for (end_s, _), (_, person) in pairwise(lasting):
                settled.set(end_s - NOTICED_S, person)
        return result
