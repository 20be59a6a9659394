"""An AVI's packets hold no times. FFmpeg counts them, so each one that damage hides would make all later ones early."""

import struct
from bisect import bisect_right
from operator import attrgetter
from pathlib import Path
from typing import Any

import av
from av.stream import Stream

from cofpv_protocol.errors import CofpvError

CHUNK_HEAD = struct.Struct("<4sI")  # name, and the size of what follows
LIST_HEAD_BYTES = 12
HEADER_BYTES = 1 << 18  # within which the frames begin


class AviClock:
    """Times one stream's packets by where the file's index says that they lie."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._index = stream, stream.index_entries
        self._indexed = len(self._index)  # FFmpeg adds entries of its own count as it reads beyond these
        self._displaced = _index_displacement(stream)
        self._entry = -1
        self._shift = 0
        self._last_chunk: int | None = None

    def restamp(self, packet: "av.Packet[Any]") -> int:
        """Puts the packet's time right. Returns how many packets were passed over before it."""
        if packet.dts is None:
            return 0
        passed = 0
        if packet.pos is not None and self._indexed:
            chunk = packet.pos - CHUNK_HEAD.size + self._displaced
            entry = bisect_right(self._index, chunk, hi=self._indexed, key=attrgetter("pos")) - 1
            if entry > self._entry + 1 and self._index[entry].pos == chunk:
                shift = self._stated(entry, packet) - packet.dts
                passed = min(entry - self._entry - 1, max(0, shift - self._shift))  # none, just after a seek
                self._shift = shift
            elif chunk > self._index[self._indexed - 1].pos and self._stream.type == "video":
                self._refuse_gap(chunk - self._displaced, packet)
            self._entry, self._last_chunk = entry, chunk - self._displaced
        packet.dts += self._shift
        packet.pts = None if packet.pts is None else packet.pts + self._shift
        return passed

    def _stated(self, entry: int, packet: "av.Packet[Any]") -> int:
        """For sound at a constant bit rate, the index counts bytes."""
        before, this = self._index[entry - 1], self._index[entry]
        in_bytes = self._stream.type == "audio" and this.timestamp - before.timestamp == before.size
        return round(this.timestamp * (packet.duration or 0) / packet.size) if in_bytes else int(this.timestamp)

    def _refuse_gap(self, chunk: int, packet: "av.Packet[Any]") -> None:
        """With no index, the only sign of hidden frames is that the chunks' sizes do not lead from one to the next."""
        path, at = Path(self._stream.container.name), self._last_chunk
        if at is None:
            return
        with path.open("rb", buffering=0) as file:
            while at < chunk:
                file.seek(at)
                name, size = CHUNK_HEAD.unpack(file.read(CHUNK_HEAD.size))
                if not name.strip().isalnum():
                    break
                at += LIST_HEAD_BYTES if name in (b"LIST", b"RIFF") else CHUNK_HEAD.size + size + size % 2
        if at != chunk:
            raise CofpvError(
                f"{path.name} is damaged at {float((packet.dts or 0) * packet.time_base):.1f} s and has lost its "
                "index, so nothing tells when its later frames were taken. Copy it again, or cut it before then."
            )


def _index_displacement(stream: Stream) -> int:
    """FFmpeg lays the index's first entry on the first chunk that it finds, which is too far on if that one is lost."""
    with Path(stream.container.name).open("rb") as file:
        header = file.read(HEADER_BYTES)
    first = header.find(b"movi") + 4
    if header[first : first + 4].isalnum():
        return 0
    return (
        min((each.index_entries[0].pos for each in stream.container.streams if each.index_entries), default=first)
        - first
    )
