"""A finished session as the engine's inputs, in order: from its media files, or from its recording."""

import heapq
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from operator import attrgetter, itemgetter
from typing import Any

from cofpv_protocol.messages import HUB, SECOND_NS, Message, Stamper
from cofpv_protocol.messages.measurements import Measurement
from cofpv_protocol.messages.setup import TICK_HZ, ClockEstimate, Setup, Snapshot, Stop, Tick
from cofpv_protocol.recording import Recording
from cofpv_protocol.topics import CODEC

Inputs = Iterator[Message[Any]]
DISORDER_NS = 3 * SECOND_NS  # a live hub takes no measurement that is later than this
SETTLING_TICKS = 15 * TICK_HZ  # every timeout has run out this far into a silence, so its middle is stepped over
OF_THE_HUB = Tick | ClockEstimate | Setup | Snapshot


def merged(*streams: Iterable[Message[Any]]) -> Inputs:
    return heapq.merge(*streams, key=attrgetter("time_ns"))


def on_session_time(messages: Iterable[Message[Any]]) -> Inputs:
    """Add to messages that are in session time, and in order, the clocks that say so, the ticks and the last stop."""
    stamp, boots, tick, now_ns = Stamper(HUB, "file"), dict[str, str](), 0, 0
    for message in messages:
        settled, due = tick + SETTLING_TICKS, message.time_ns * TICK_HZ // SECOND_NS
        while (tick_ns := tick * SECOND_NS // TICK_HZ) < message.time_ns:
            yield stamp(tick_ns, Tick())
            tick = max(tick + 1, due - TICK_HZ) if tick == settled else tick + 1
        now_ns = message.time_ns
        if message.source != HUB and boots.get(message.source) != message.boot:
            boots[message.source] = message.boot
            yield stamp(now_ns, ClockEstimate(message.source, message.boot, 0, 0))
        yield message
    if (tick_ns := tick * SECOND_NS // TICK_HZ) == now_ns:
        yield stamp(tick_ns, Tick())
    yield stamp(now_ns, Stop())


def as_recorded(recording: Recording, notes: list[Message[Any]]) -> Inputs:
    """What the engine was fed, as it was fed, with `notes` at their times and a stop if the recording was cut short."""
    pending, now_ns, last = notes[::-1], 0, None
    for message in recording.messages("input"):
        if message.source == HUB and not recording.believes(message):
            continue
        if isinstance(message.body, Tick):
            now_ns = message.time_ns
            while pending and pending[-1].time_ns <= now_ns:
                yield pending.pop()
        if not isinstance(last := message.body, Setup):
            yield message
    if last != Stop():
        yield Stamper(HUB, "file")(now_ns, Stop())


def with_hindsight(recording: Recording, notes: list[Message[Any]]) -> Inputs:
    """Everything in a recording, late data too, in the order in which it happened and by the best clocks."""
    clocks = _Clocks(recording)

    def retimed(messages: Iterable[Message[Any]]) -> Inputs:
        return filter(recording.believes, clocks.retimed(messages))

    # Late data can be minutes out of order, so it is sorted in memory, packed.
    late = [(each.time_ns, CODEC.encode(each)) for each in retimed(recording.messages("late"))]
    late.sort(key=itemgetter(0))
    live = (each for each in recording.messages("input") if _happened(each.body))
    everything = merged(_sorted(retimed(live)), (CODEC.decode(packed) for _, packed in late), notes)
    return on_session_time(recording.within_limits(_once(everything) if late else everything))


def _happened(body: object) -> bool:
    """Whether this tells of the session itself, and not of the hub that recorded it."""
    return not isinstance(body, OF_THE_HUB) and not (isinstance(body, Stop) and body.final)


class _Clocks:
    def __init__(self, recording: Recording) -> None:
        self._estimates: dict[tuple[str, str], list[ClockEstimate]] = {}
        for message in recording.messages("input", kinds=[ClockEstimate]):
            self._estimates.setdefault((message.body.node, message.body.boot), []).append(message.body)

    def retimed(self, messages: Iterable[Message[Any]]) -> Inputs:
        """Each measurement by the first estimate made after it. One with no estimate, or before time 0, is left out."""
        for message in messages:
            if not isinstance(message.body, Measurement):
                yield message
            elif estimates := self._estimates.get((message.source, message.boot)):
                after = bisect_left(estimates, message.time_ns, hi=len(estimates) - 1, key=attrgetter("node_ns"))
                if (time_ns := estimates[after].to_session_ns(message.time_ns)) >= 0:
                    yield message if time_ns == message.time_ns else replace(message, time_ns=time_ns)


def _sorted(messages: Inputs) -> Inputs:
    waiting: list[tuple[int, int, Message[Any]]] = []
    for arrival, message in enumerate(messages):
        heapq.heappush(waiting, (message.time_ns, arrival, message))
        while waiting[0][0] < message.time_ns - DISORDER_NS:
            yield heapq.heappop(waiting)[2]
    yield from (message for _, _, message in sorted(waiting, key=itemgetter(0, 1)))


def _once(messages: Inputs) -> Inputs:
    """Without the second copy of a measurement that came both live and late."""
    last_ns: dict[tuple[str, type], int] = {}
    for message in messages:
        stream = message.source, type(message.body)
        if message.source == HUB or last_ns.get(stream) != message.time_ns:
            last_ns[stream] = message.time_ns
            yield message
