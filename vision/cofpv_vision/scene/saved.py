"""What keeps a scene camera's steadied frame, and the numbers of its tracks, through a restart.

Its pixels are patches of the room's corners, away from faces, and one picture in which a face is a few pixels wide. Of
a face there is only its bearing and its size.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_protocol.saved import numbers, require, units, within
from cofpv_vision.scene.glimpse import PANORAMA_SHAPE
from cofpv_vision.scene.landmarks import CAPACITY, SCALES
from cofpv_vision.scene.patches import SIDE

MOST_TRACKS = 64

Bearing = Annotated[Array, units((3,))]
Bearings = Annotated[Array, units((range(CAPACITY + 1), 3))]
Number = Annotated[int, within(0, 1 << 40)]


@dataclass(frozen=True)
class SavedMotion:
    orientation: Annotated[Array, numbers((3,), 2 * math.pi)]  # a rotation vector
    down: Bearing
    thumbnail: Annotated[Array, numbers(PANORAMA_SHAPE, 255, np.uint8)]
    patches: Annotated[Array, numbers((range(CAPACITY + 1), SCALES, SIDE, SIDE), 2, np.float32)]
    homes: Bearings
    bearings: Bearings

    def __post_init__(self) -> None:
        require(len(self.patches) == len(self.homes) == len(self.bearings), "a bearing for each patch")


@dataclass(frozen=True)
class SavedFace:
    number: Number
    centre: Bearing
    eyes: Bearing
    width_rad: Annotated[float, within(1e-4, math.pi)]


@dataclass(frozen=True)
class SavedScene:
    motion: SavedMotion
    faces: tuple[SavedFace, ...]
    last_number: Number

    def __post_init__(self) -> None:
        require(len({face.number for face in self.faces}) == len(self.faces) <= MOST_TRACKS, "a few distinct tracks")
