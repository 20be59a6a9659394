"""Puts a session's inputs right by the check of its sensors. The new recording holds them so, and needs no more."""

from collections.abc import Sequence
from dataclasses import replace

from cofpv_hub.feeds import Inputs
from cofpv_hub.offline.source import Source
from cofpv_hub.wiring import Rewiring, Wiring, by_wearer, finding, what_is_wrong
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.messages import HUB, SECOND_NS, Stamper
from cofpv_protocol.messages.measurements import Measurement
from cofpv_protocol.messages.results import Finding
from cofpv_protocol.messages.setup import ClockEstimate, SoundLikeness

BOOT = "mended"  # of every measurement, as one wearer's may come from several nodes

Wirings = Sequence[tuple[float, Wiring]]  # each with the time from which it holds


def mended(source: Source, wirings: Wirings) -> Source:
    """Files that leave a doubt are refused. A recording cannot be corrected by hand, so it goes on, marked."""
    ids = [wearer.id for wearer in source.setup.wearers]
    name, findings = source.file_name or by_wearer(ids), list[Finding]()
    for since_s, wiring in wirings:
        when = f" That holds from about {since_s:.0f} s." * (len(wirings) > 1)
        if wiring.doubted and source.file_name:
            raise CofpvError(
                f"{what_is_wrong(wiring, ids, name)}{when} In the session file, give each wearer the files of their "
                "own helmet, and flip any video that is mirrored."
            )
        outcome = "A guess was made, which may be wrong." if wiring.doubted else "This was put right."
        if findings or wiring != Wiring.stated(len(ids)):
            findings.append(finding(wiring, ids, name, outcome * any(wiring.departures()) + when))
    return replace(source, inputs=lambda: _rewired(source.inputs(), ids, wirings, findings))


def _rewired(inputs: Inputs, ids: list[str], wirings: Wirings, findings: list[Finding]) -> Inputs:
    hub = Stamper(HUB, BOOT)
    yield from (hub(0, body) for body in (*findings, *(ClockEstimate(name, BOOT, 0, 0) for name in ids)))
    numbers, coming, rewiring = {name: at for at, name in enumerate(ids)}, list(wirings[:0:-1]), Rewiring(wirings[0][1])
    streams: dict[tuple[int, type], tuple[tuple[object, ...], int, Stamper]] = {}
    for message in inputs:
        if coming and message.time_ns >= coming[-1][0] * SECOND_NS:
            rewiring = Rewiring(coming.pop()[1])
        if not isinstance(message.body, Measurement):
            if not isinstance(message.body, ClockEstimate | SoundLikeness):
                yield message
        elif message.source in numbers:
            wearer, body = rewiring(numbers[message.source], message.body)
            origin = message.source, message.boot, body is message.body
            last_origin, last_sequence, stamp = streams.get((wearer, type(body)), ((), 0, hub))
            if origin != last_origin or message.sequence <= last_sequence:
                stamp = Stamper(ids[wearer], BOOT)  # numbering from 0 again says that a tracker has started afresh
            streams[wearer, type(body)] = origin, message.sequence, stamp
            if body is not None:
                yield stamp(message.time_ns, body)
