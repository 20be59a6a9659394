"""What keeps the zero of a wearer's gaze through a restart.

The only pixels are the fine texture of four bits of skin, 8 by 12 mm, beside the eyes' corners. The eyes themselves,
the lids and the coarse picture of the face are taken again from the first frames.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_protocol.saved import numbers, require, within
from cofpv_vision.eyes.eyeball import APART, FITTED
from cofpv_vision.eyes.patches import similarity

TILE_PX = 24
PX_PER_MM = (0.1, 1000.0)  # that a face can have
FARTHEST_PX = 1e5

Tiles = Annotated[Array, numbers((4, TILE_PX, TILE_PX), 1, np.float32)]
Pair = Annotated[Array, numbers((2,), 10)]


@dataclass(frozen=True)
class SavedPose:
    terms: Annotated[Array, numbers((4,), FARTHEST_PX)]

    def __post_init__(self) -> None:
        require(PX_PER_MM[0] < math.hypot(*self.terms[:2]) < PX_PER_MM[1], "a face of a size that can be seen")

    @classmethod
    def of(cls, pose: Array) -> "SavedPose":
        return cls(pose[[0, 1, 0, 1], [0, 0, 2, 2]])

    @property
    def matrix(self) -> Array:
        return similarity(*self.terms)


@dataclass(frozen=True)
class SavedCorners:
    corners_mm: Annotated[Array, numbers((2, 2, 2), 40)]
    first: Tiles
    recent: Tiles
    restless: Tiles
    usual_likeness: Annotated[float, within(0.5, 1.0)]


@dataclass(frozen=True)
class SavedAnatomy:
    own: Annotated[Array, numbers((FITTED - APART,), 100)]  # those of the `eyes` that are learned
    firmness: Annotated[Array, numbers((FITTED - APART,), 1e12)]  # the inverse of each one's variance
    zero: Pair
    mm_per_unit: Annotated[float, within(0.5, 2.0)]


@dataclass(frozen=True)
class SavedEyes:
    model: Annotated[int, within(0, 1 << 40)]
    size_px: tuple[int, int]
    first_pose: SavedPose
    pose: SavedPose
    facing: Annotated[Array, numbers((2,), 1)]
    corners: SavedCorners
    anatomy: SavedAnatomy
    network_offset: Pair  # from the iris network's gaze to the rim's
    network_gain: Pair
