"""After damage in a Matroska file or a transport stream, FFmpeg goes on at the next whole piece and may not say so.

Frames are hidden where bytes are unaccounted for and time leaps. Padding does only one, a variable rate the other.
"""

from pathlib import Path
from typing import Any

import av
from av.video.stream import VideoStream

FRAMING_BYTES = 64  # between two packets: at most the heads of a cluster and of a block, with checksum and durations
LATE_PERIODS = 1.5  # after the latest frame: room for one more
SYNC_BYTE = b"G"  # in each cell of a transport stream
CELLS = ((0, 188), (0, 192), (4, 192), (0, 204))  # where that byte is, and a cell's size: camcorders add a time code
MOST_CHECKED_BYTES = 1 << 24


def gap_finder(stream: VideoStream) -> "MatroskaGaps | TransportGaps | None":
    """Give it the packets of every stream, and it tells the first frame after some that are hidden."""
    if (form := stream.container.format.name) == "mpegts":
        return TransportGaps(stream)
    return MatroskaGaps(stream) if "matroska" in form else None


class MatroskaGaps:
    def __init__(self, stream: VideoStream) -> None:
        self._index, self._period = stream.index, _period(stream)
        self._block = self._end = 0  # where the latest block starts and ends; several packets of sound can share one
        self._latest: int | None = None
        self._passed_over = False

    def hides_frames(self, packet: "av.Packet[Any]") -> bool:
        if packet.pos is not None:
            if packet.pos != self._block:
                self._passed_over |= self._end > 0 and packet.pos - self._end > FRAMING_BYTES
                self._block = self._end = packet.pos
            self._end += packet.size
        if packet.stream.index != self._index or packet.pts is None:
            return False
        latest = packet.pts if self._latest is None else self._latest
        hides = self._passed_over and not 0 <= packet.pts - latest < LATE_PERIODS * self._period
        self._latest, self._passed_over = max(latest, packet.pts), False
        return hides


class TransportGaps:
    """FFmpeg flags lost cells by their counter, which has four bits and so misses one loss in sixteen."""

    def __init__(self, stream: VideoStream) -> None:
        self._index, self._period, self._path = stream.index, _period(stream), Path(stream.container.name)
        self._last: tuple[int, int] | None = None  # the latest frame's place in the file, and its time

    def hides_frames(self, packet: "av.Packet[Any]") -> bool:
        if packet.stream.index != self._index or packet.pos is None or packet.dts is None:
            return False
        last, self._last = self._last, (packet.pos, packet.dts)
        if last is None or packet.dts - last[1] < LATE_PERIODS * self._period:
            return False
        with self._path.open("rb") as file:
            file.seek(last[0])
            between = file.read(max(0, min(packet.pos - last[0], MOST_CHECKED_BYTES)))
        return all(between[first::size].strip(SYNC_BYTE) for first, size in CELLS)


def _period(stream: VideoStream) -> float:
    return float(1 / (stream.average_rate or 30) / (stream.time_base or 1))
