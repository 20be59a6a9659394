"""Decodes a video, and tells the frames that can be trusted from those that damage has spoilt or hidden."""

import heapq
from collections.abc import Iterator, Sequence
from fractions import Fraction

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from cofpv_nodes.media.container import packets_and_losses

BARE_FORMATS = {"h264", "hevc", "mjpeg", "jpeg_pipe", "m4v"}  # frames one after another, with no times
MAX_OVERRUN_S = 60  # a frame this long after the file's end, or after the frame before, has a damaged time
REORDERED_S = 1  # how far a decoder that has lost its key frame may bring a frame out of order
EARLIEST = -(2**63)  # of stamps

Decoded = tuple[bool, int | None, av.VideoFrame | None]  # whether damage lies just before it; its stamp; the frame


def decode(
    container: InputContainer, stream: VideoStream, rate_hz: float
) -> Iterator[tuple[Fraction, av.VideoFrame | None]]:
    """Every frame with the container's time for it. A frame that cannot be trusted is None."""
    counted = container.format.name in (*BARE_FORMATS, "avi")
    unit_s, period_s = stream.time_base or Fraction(1), 1 / Fraction(rate_hz)
    time_s, spoilt, started = -period_s, False, False
    for damaged, stamp, frame in (_by_count if counted else _by_stamp)(container, stream):
        spoilt |= damaged
        if spoilt and started and stamp is not None and 0 <= time_s - stamp * unit_s < REORDERED_S:
            continue  # out of its order, and so counted already
        if spoilt and started and stamp is not None and stamp * unit_s - time_s < MAX_OVERRUN_S:
            # A decoder gives nothing at all for some of the frames that follow damage.
            for missing in range(1, round((stamp * unit_s - time_s) / period_s)):
                yield time_s + missing * period_s, None
        time_s, started = time_s + period_s if stamp is None else stamp * unit_s, True
        spoilt = frame is None or frame.is_corrupt or (spoilt and not frame.key_frame)
        yield time_s, None if spoilt else frame


def _by_count(container: InputContainer, stream: VideoStream) -> Iterator[Decoded]:
    """An AVI or a bare stream has no display times: the packets' count is its clock."""
    for lost, packet in packets_and_losses(container, stream):
        yield from [(True, None, None)] * lost
        for frame in _frames(stream, packet):
            yield False, frame.dts if frame and container.format.name == "avi" else None, frame


def _by_stamp(container: InputContainer, stream: VideoStream) -> Iterator[Decoded]:
    """A decoder holds frames back to sort them, so damage is placed among them by their stamps."""
    # The HEVC decoder drops a bad frame without a word. In other codecs a packet may be just a field of one.
    frame_each = stream.codec_context.name == "hevc"
    awaited: list[int] = []  # heaps: the stamps of the packets that have given no frame yet,
    breaks: list[int] = []  # and those from which frames are built on damage
    bad, highest, shown = set[int | None](), EARLIEST, EARLIEST
    for lost, packet in packets_and_losses(container, stream):
        stamp, frames = packet.pts if packet else None, _frames(stream, packet)
        broken = None in frames or bool(packet and packet.is_corrupt)
        if broken:
            bad.add(stamp)
        if broken or lost:
            heapq.heappush(breaks, highest + 1 if stamp is None else min(highest + 1, stamp))
        if lost:  # what is hidden may belong among the frames that the decoder still holds
            heapq.heappush(breaks, shown + 1)
        if packet and stamp is not None and not packet.is_discard:
            heapq.heappush(awaited, stamp)
            highest = max(highest, stamp)
        for frame in filter(None, frames):
            started, shown = shown != EARLIEST, highest if frame.pts is None else frame.pts
            dropped = [each for each in _pop_until(awaited, shown) if each != shown]
            damaged = bool(_pop_until(breaks, shown))
            if damaged and dropped and not started:
                yield True, dropped[0], None
            damaged |= bool(dropped) and frame_each and started
            yield damaged, frame.pts, None if frame.pts in bad else frame
    if awaited and (breaks or frame_each):
        yield True, max(awaited), None


def _frames(stream: VideoStream, packet: "av.Packet[VideoStream] | None") -> Sequence[av.VideoFrame | None]:
    try:
        return stream.decode(packet)
    except av.FFmpegError:
        return [None]


def _pop_until(heap: list[int], stamp: int) -> list[int]:
    popped = []
    while heap and heap[0] <= stamp:
        popped.append(heapq.heappop(heap))
    return popped
