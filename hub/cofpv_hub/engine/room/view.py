"""What one wearer's scene camera knows: the head's motion, who is who in it, and where everyone is from there."""

import math
from collections import deque
from dataclasses import astuple, dataclass

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.attention import HEAD_RADIUS_M
from cofpv_calib.head_motion import HeadMotion
from cofpv_calib.lens import Lens, project, unproject
from cofpv_calib.looks import NOBODY
from cofpv_calib.rotations import (
    IDENTITY,
    Quaternion,
    Vector,
    angle_between,
    inverse,
    length,
    minus,
    plus,
    quaternion,
    rotate,
    times,
    unit,
    vector,
)
from cofpv_hub.engine.room.identity import Identity
from cofpv_hub.engine.roster import FACE_WIDTH_M, Roster
from cofpv_hub.engine.snapshot.records import Moment, SavedFrame, SavedView
from cofpv_protocol.messages.measurements import SceneLens
from cofpv_protocol.messages.results import FaceInView

KEPT_S = 4.0  # of sightings, for fixations that are still being collected
SILENT_S = 0.3  # a camera with no frame for this long no longer says where anyone is
MEMORY_S = 1.5  # without fusion's help, a face or a tag that is no longer seen is taken to stay put for this long
TRUST = 0.5  # how far each frame moves the fused bearing towards the measured one
FADING = 0.99  # a frame, of that correction, once the face is out of sight


@dataclass(frozen=True)
class Sighting:
    """Where faces and targets were in one frame, as vectors from the eyes in the steadied frame."""

    time_s: float
    rows: dict[int, int]  # of `places`, by track. A target's track is the complement of its number
    places: Array  # the roster, NaN where unknown; then the nameless faces


class View:
    def __init__(self, wearer: int, roster: Roster) -> None:
        self.wearer, self.roster = wearer, roster
        self.camera_m = roster.setup.wearers[wearer].scene_camera_m
        self.lens: Lens | None = None
        self.run = -1  # counts the scene tracker's starts: each has its own steadied frame and track numbers
        self.restart()

    def restart(self) -> None:
        seats = [self.roster.numbers[name] for name in self.roster.setup.seating]
        seats = seats or ([0, 1] if self.roster.wearers == 2 else [])
        own = seats.index(self.wearer) if seats else 0
        self.run += 1
        self.head = HeadMotion()
        self.orientation = IDENTITY
        self.identity = Identity(self.wearer, self.roster.wearers, seats[own + 1 :] + seats[:own])
        self.sightings: deque[Sighting] = deque()
        self.memory = np.full((len(self.roster), 4), -np.inf)  # where each member was last seen, steadied, and when
        self.misfit_s: dict[int, float] = {}  # since when each member has been seen far from their fused place
        self.named_s = -math.inf
        self.radii_m = self.roster.radii_m
        self._corrections = np.zeros((len(self.roster), 3))

    def key(self, track: int) -> int:
        """A track's number, made unique over the tracker's restarts."""
        return self.run % 2**16 << 46 | track % 2**46

    def silent(self, time_s: float) -> bool:
        return not self.sightings or time_s - self.head.newest_s > SILENT_S

    def recall(self, member: int, time_s: float, within_s: float) -> Vector | None:
        """Where a member was last seen, on the camera's present axes."""
        if time_s - self.memory[member, 3] > within_s:
            return None
        return rotate(inverse(self.orientation), vector(self.memory[member]))

    def locate(
        self, time_s: float, seen: Array, expected: Array, tracks: dict[int, int], nameless: dict[int, Vector]
    ) -> tuple[FaceInView, ...]:
        """Settle where everyone is in this frame, from what was `seen` and what fusion `expected`.

        `tracks` has the track of each wearer who was seen. All points are in the camera's frame.
        """
        assert self.lens is not None
        widths_m = self.roster.widths_m
        if nameless:
            seen = np.concatenate([seen, list(nameless.values())])
            widths_m = np.concatenate([widths_m, [FACE_WIDTH_M] * len(nameless)])
        if len(self.radii_m) != len(seen):
            self.radii_m = np.concatenate([self.roster.radii_m, [HEAD_RADIUS_M] * len(nameless)])
        places, pixels = _locate(
            seen, expected, widths_m, self._corrections, self.memory, time_s, self.orientation, self.camera_m,
            self.lens.packed,
        )  # fmt: skip

        tracks = tracks | dict(enumerate(nameless, len(self.roster)))
        rows = {self.key(track): row for row, track in tracks.items()}
        faces = []
        for row, (x_px, y_px, width_px) in enumerate(pixels.tolist()):
            if width_px > 0 and row in self.roster.targets:
                rows[~row] = row
            if width_px > 0 and (row in tracks or self.lens.sees(x_px, y_px)):
                person = self.roster.ids[row] if row < len(self.roster) else None
                faces.append(FaceInView(person, x_px, y_px, width_px, tracks.get(row)))
        self.keep(Sighting(time_s, rows, places))
        return tuple(faces)

    def keep(self, sighting: Sighting) -> None:
        self.sightings.append(sighting)
        while self.sightings[0].time_s < sighting.time_s - KEPT_S:
            self.sightings.popleft()

    def saved(self, moment: Moment, in_room: bool) -> SavedView:
        """Of where anybody was, only the present frame. The room needs the last orientation of whoever is in it."""
        present = not self.silent(moment.now_s)
        frame = SavedFrame(self.head.newest_s, self.sightings[-1].places[: len(self.roster)]) if present else None
        return SavedView(
            SceneLens(*astuple(self.lens)) if self.lens else None,
            self.run,
            np.array(self.orientation if present or in_room else IDENTITY),
            frame,
            self.identity.seated,
            self.identity.saved(frame.time_s if frame else math.inf),
        )

    def restore(self, saved: SavedView, now_s: float) -> None:
        self.lens = Lens(**vars(saved.lens)) if saved.lens else self.lens
        self.run, self.orientation = saved.run, quaternion(saved.orientation)
        self.identity.restore(saved.tracks, saved.seated, saved.frame.time_s if saved.frame else now_s)
        if saved.frame:
            self.head.add(saved.frame.time_s, self.orientation)
            self.keep(Sighting(saved.frame.time_s, {}, saved.frame.places))

    def name(self, keys: Array) -> Array:
        """Who these tracks are now taken to be."""
        names = {self.key(number): track.person for number, track in self.identity.tracks.items()}
        unique, index = np.unique(keys, return_inverse=True)
        return np.array([~key if key < 0 else names.get(key, NOBODY) for key in unique.tolist()], int)[index]


@compiled
def face_point(lens: Array, x_px: float, y_px: float, width_px: float) -> Vector:
    """A face in the camera's frame, as far away as its width suggests."""
    return times(unproject(lens, x_px, y_px), FACE_WIDTH_M * lens[1] / max(width_px, 1.0))


@compiled
def _px_per_rad(lens: Array, x_px: float, y_px: float) -> float:
    return 1 / max(angle_between(unproject(lens, x_px - 0.5, y_px), unproject(lens, x_px + 0.5, y_px)), 1e-9)


@compiled
def _locate(
    seen: Array,
    expected: Array,
    widths_m: Array,
    corrections: Array,
    memory: Array,
    time_s: float,
    orientation: Quaternion,
    camera_m: Vector,
    lens: Array,
) -> tuple[Array, Array]:
    """Steadied vectors from the eyes, and (x, y, width) in pixels, for each row of `seen`.

    This stands for Kumano et al.'s Eq. 2. Fusion's bearing is smooth but carries the lens's errors, and the tracker's
    is true but noisy: we take fusion's, and add the running difference between the two.
    """
    places, pixels = np.full(seen.shape, np.nan), np.zeros(seen.shape)
    for row in range(len(seen)):
        point = vector(seen[row])
        visible, member = not math.isnan(point[0]), row < len(expected)
        if member and visible:
            memory[row, 0], memory[row, 1], memory[row, 2] = rotate(orientation, point)
            memory[row, 3] = time_s
        if member and not math.isnan(expected[row, 0]):
            fused, correction = vector(expected[row]), times(vector(corrections[row]), FADING)
            if visible:
                miss = minus(minus(unit(point), unit(fused)), correction)
                correction = plus(correction, times(miss, TRUST if length(miss) < 0.01 else 1.0))
            corrections[row, 0], corrections[row, 1], corrections[row, 2] = correction
            point = times(unit(plus(unit(fused), correction)), length(fused))
        elif not visible:
            if time_s - memory[row, 3] > MEMORY_S:
                continue
            point = rotate(inverse(orientation), vector(memory[row]))
        places[row, 0], places[row, 1], places[row, 2] = rotate(orientation, plus(point, camera_m))
        x_px, y_px = project(lens, point[0], point[1], point[2])
        pixels[row, 0], pixels[row, 1] = x_px, y_px
        pixels[row, 2] = min(widths_m[row] * _px_per_rad(lens, x_px, y_px) / max(length(point), 1e-3), 1e5)
    return places, pixels
