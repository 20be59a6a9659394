"""The settings that a GoPro writes into its MP4, by which it tells that it has moved or stretched the picture.

They lie in the box moov/udta/GPMF, as GoPro's gpmf-parser describes. Cameras before the HERO6 write none.
"""

import os
import re
import struct
from pathlib import Path
from typing import BinaryIO

BOX_HEAD = struct.Struct(">I4s")  # size, with this head; name
MAX_BOXES = 1000  # side by side; a camera writes some twenty
MAX_SETTINGS_BYTES = 1 << 16
TEXT_SETTING = re.compile(rb"(EISE|EISA|HCTL|VFOV)c(.)\x00(.)", re.DOTALL)  # key, type, size of an item, their number
STRETCHED_VIEWS = {"S": "SuperView", "H": "HyperView"}


def stabilisation(path: Path) -> str | None:
    """What turns this file's picture against the camera's body, by the name that the camera's menu has for it."""
    settings = _settings(path)
    if settings.get("EISE") == "Y" and settings.get("EISA") != "N/A":
        return "stabilisation (HyperSmooth)"
    return "horizon levelling" if settings.get("HCTL") in ("Level", "Locked") else None


def stretch(path: Path) -> str | None:
    """The view that stretches this file's picture more at its sides, as no lens does."""
    return STRETCHED_VIEWS.get(_settings(path).get("VFOV", ""))


def _settings(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        start, end = 0, file.seek(0, os.SEEK_END)
        for name in (b"moov", b"udta", b"GPMF"):
            start, end = _box(file, name, start, end)
        file.seek(start)
        content = file.read(min(end - start, MAX_SETTINGS_BYTES))
    return {
        found[1].decode(): content[found.end() :][: ord(found[2]) * ord(found[3])].rstrip(b"\0 ").decode("latin-1")
        for found in TEXT_SETTING.finditer(content)
    }


def _box(file: BinaryIO, wanted: bytes, start: int, end: int) -> tuple[int, int]:
    """Where the content of the named box lies, among those from `start` to `end`. It is empty if there is none."""
    for _ in range(MAX_BOXES):
        if start + 2 * BOX_HEAD.size > end:
            break
        file.seek(start)
        size, name = BOX_HEAD.unpack(file.read(BOX_HEAD.size))
        if size == 1:
            size = int.from_bytes(file.read(8), "big")
        if size < BOX_HEAD.size:
            break
        if name == wanted:
            return file.tell(), max(file.tell(), min(start + size, end))
        start += size
    return 0, 0
