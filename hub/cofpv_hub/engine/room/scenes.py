"""All the scene cameras together: each frame is named, fused into the room, and turned into everyone's place."""

import math

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_calib.lens import project
from cofpv_calib.looks import NOBODY
from cofpv_calib.rotations import (
    Quaternion,
    Vector,
    angle_between,
    compose,
    inverse,
    length,
    plus,
    rotate,
    times,
    vector,
)
from cofpv_hub.engine.room.fusion import Room, fuse
from cofpv_hub.engine.room.identity import Track
from cofpv_hub.engine.room.names import NameLog
from cofpv_hub.engine.room.view import SILENT_S, View, face_point
from cofpv_hub.engine.roster import Roster
from cofpv_protocol.messages.measurements import Scene
from cofpv_protocol.messages.results import Faces, Pose, Poses

NAMING_PERIOD_S = (0.2, 1.0)  # while a face in view has no name, and while all have
RECIPROCAL_S = 10.0  # two wearers place each other by views that are at most this old
MISFIT_S = 0.7  # a face that stays far from its fused place for this long has moved, or has the wrong name
SAME_PLACE_M = 0.25
SAME_RANGE = 1.5  # as a factor: a face's size is a poor measure of its distance
EDGE = 0.05  # of the picture: a face this near to its edge may go undetected


class Scenes:
    def __init__(self, roster: Roster, known_names: NameLog | None) -> None:
        self.roster = roster
        self.views = [View(wearer, roster) for wearer in range(roster.wearers)]
        self.room = Room(roster)
        self.names = NameLog()
        self._known_names = known_names or NameLog()
        self._tags = {target.tag: number for number, target in roster.targets.items() if target.tag is not None}

    def restart(self, wearer: int) -> None:
        self.views[wearer].restart()
        self.room.remove(wearer)

    def see(self, wearer: int, time_s: float, scene: Scene) -> Faces | None:
        view = self.views[wearer]
        if view.lens is None or time_s <= view.head.newest_s:
            return None
        turn, view.orientation = compose(inverse(view.orientation), scene.orientation), _unit(scene.orientation)
        view.head.add(time_s, view.orientation)
        points = {face.track: face_point(view.lens.packed, face.x_px, face.y_px, face.width_px) for face in scene.faces}
        self._identify(view, time_s, scene, points)

        seen, tracks, nameless = np.full((len(self.roster), 3), np.nan), {}, {}
        for number, point in points.items():
            person = view.identity.tracks[number].person
            if person == NOBODY:
                nameless[number] = point
            else:
                seen[person], tracks[person] = point, number
        tags = self._see_tags(scene, seen)

        expected, misfits = fuse(self.room.state, self.room.covariance, wearer, time_s, turn, scene.steady, seen)
        if view.misfit_s or misfits.any():
            self._resolve_misfits(view, time_s, seen, misfits, tracks)
        faces = view.locate(time_s, seen, expected, tracks, nameless)
        if self.roster.setup.method.fusion:
            self._admit(view, time_s, seen, tags)
        if view.named_s == time_s and self.roster.wearers > 1:
            self._suggest(view, time_s, points, expected)
        return Faces(self.roster.ids[wearer], faces)

    def hold_still(self) -> None:
        self._question(*self.room.hold_still())

    def poses(self, time_s: float) -> Poses:
        turned = {*range(self.roster.wearers), *self._tags.values()}
        return Poses(
            tuple(
                Pose(name, self.room.eyes(member), self.room.orientation(member) if member in turned else None)
                for member, name in enumerate(self.roster.ids)
                if self.room.fresh(member, time_s)
            )
        )

    def _identify(self, view: View, time_s: float, scene: Scene, points: dict[int, Vector]) -> None:
        identity, yaws_rad, present = view.identity, None, []
        for face in scene.faces:
            track = identity.see(face.track, time_s, rotate(view.orientation, points[face.track]))
            present.append(track)
            known = self._known_names.at(view.wearer, view.key(face.track), time_s)
            if known is not None:
                taken = known != NOBODY and any(other.person == known for other in present[:-1])
                if not taken and (known != track.person or not track.pinned):
                    identity.pin(track, known)
            elif face.yaw_rad is not None:
                if yaws_rad is None:
                    yaws_rad = np.array([np.nan if v.silent(time_s) else v.head.yaw_rad(time_s) for v in self.views])
                identity.learn(track, time_s, face.yaw_rad, yaws_rad)
        if time_s - view.named_s < NAMING_PERIOD_S[all(track.person != NOBODY for track in present)]:
            return
        for track in present:
            track.settle(time_s - view.named_s)
        view.named_s = time_s
        for person in identity.impostors(present):
            self._forget(person)
        absent = [track for track in identity.tracks.values() if track.seen_s < time_s and _hidden(view, track)]
        if self.roster.setup.seating or self._face_to_face(time_s):
            placed = [track for track in present + absent if track.placed]
            identity.suggest_seats(sorted(placed, key=lambda track: _azimuth_rad(view, track)))
        identity.assign(present, absent)
        for number in points:
            self.names.note(view.wearer, view.key(number), time_s, identity.tracks[number])

    def _face_to_face(self, time_s: float) -> bool:
        """Two wearers who both have a face in view need no seating order, and may hardly turn their heads."""
        latest_s = [max((t.seen_s for t in view.identity.tracks.values()), default=-math.inf) for view in self.views]
        return len(latest_s) == 2 and time_s - min(latest_s) < SILENT_S

    def _question(self, *people: int) -> None:
        for person in people:
            if sum(self.room.placed[: self.roster.wearers]) > 1:  # with the last one, the room would lose its targets
                self.room.remove(person)
            self.views[person].memory[:] = -np.inf
            for view in self.views:
                view.identity.question(person)
                view.memory[person] = -np.inf

    def _forget(self, person: int) -> None:
        self.room.remove(person)
        for view in self.views:
            view.identity.forget(person)
            view.memory[person] = -np.inf

    def _see_tags(self, scene: Scene, seen: Array) -> dict[int, Quaternion]:
        orientations = {}
        for tag in scene.tags:
            if (number := self._tags.get(tag.number)) is not None:
                target, orientations[number] = self.roster.targets[number], _unit(tag.orientation)
                offset_m = rotate(orientations[number], target.offset_m)
                seen[number] = plus(times(tag.position, target.tag_size_m), offset_m)
        return orientations

    def _admit(self, view: View, time_s: float, seen: Array, tags: dict[int, Quaternion]) -> None:
        """Bring into the room a wearer who sees and is seen by someone in it, and any tag that such a wearer sees."""
        room, wearer = self.room, view.wearer
        for other in self.views if not room.placed[wearer] else ():
            there, back = other.recall(wearer, time_s, RECIPROCAL_S), view.recall(other.wearer, time_s, RECIPROCAL_S)
            if there and back and not other.silent(time_s) and (room.placed[other.wearer] or room.empty):
                if room.empty:
                    room.found(other.wearer, time_s)
                room.place_wearer(wearer, other.wearer, there, back, time_s)
                break
        if tags and room.empty:
            room.found(wearer, time_s)
        for target, orientation in tags.items() if room.placed[wearer] else ():
            if not room.placed[target]:
                room.place_target(target, room.to_room(wearer, vector(seen[target])), time_s)
            room.turn_target(target, wearer, orientation)

    def _resolve_misfits(self, view: View, time_s: float, seen: Array, misfits: Array, tracks: dict[int, int]) -> None:
        """Take out of the room whoever does not fit it, to be placed anew: the viewer, if nobody in view fits."""
        judged = [member for member in np.flatnonzero(~np.isnan(seen[:, 0])).tolist() if self.room.placed[member]]
        for member in judged:
            if not misfits[member]:
                view.misfit_s.pop(member, None)
            elif time_s - view.misfit_s.setdefault(member, time_s) > MISFIT_S:
                del view.misfit_s[member]
                if track := view.identity.tracks[tracks[member]] if member in tracks else None:
                    track.room = NOBODY
                culprit = view.wearer if misfits[judged].all() and track else member
                moved = track and track.displaced and self.room.settled(culprit)
                self.room.remove(culprit)
                if moved:
                    self._question(view.wearer, member)

    def _suggest(self, view: View, time_s: float, points: dict[int, Vector], expected: Array) -> None:
        """A face is probably theirs who is in that place by somebody else's camera."""
        witnessed_s = np.max([other.memory[: self.roster.wearers, 3] for other in self.views if other is not view], 0)
        witnessed = np.flatnonzero(witnessed_s > time_s - RECIPROCAL_S).tolist()
        for number, point in points.items():
            beside_m = {person: _beside_m(point, vector(expected[person])) for person in witnessed}
            near = [person for person in witnessed if beside_m[person] < SAME_PLACE_M]
            view.identity.tracks[number].room = min(near, key=beside_m.__getitem__, default=NOBODY)


def _beside_m(point: Vector, place: Vector) -> float:
    """How far a line of sight passes from a place, if the face on it is about as far away."""
    same_range = 1 / SAME_RANGE < length(point) / length(place) < SAME_RANGE
    return angle_between(point, place) * length(place) if same_range else math.inf


def _unit(orientation: Quaternion) -> Quaternion:
    x, y, z, w = orientation
    size = math.sqrt(x * x + y * y + z * z + w * w)
    return (x / size, y / size, z / size, w / size) if size else (0.0, 0.0, 0.0, 1.0)


def _azimuth_rad(view: View, track: Track) -> float:
    x, _, z = rotate(inverse(view.orientation), track.place)
    return math.atan2(x, z)


def _hidden(view: View, track: Track) -> bool:
    """Whether a track's last place is outside the picture, so that its absence says nothing."""
    assert view.lens is not None
    if not track.placed:
        return True
    x_px, y_px = project(view.lens.packed, *rotate(inverse(view.orientation), track.place))
    return not (EDGE < x_px / view.lens.width_px < 1 - EDGE and EDGE < y_px / view.lens.height_px < 1 - EDGE)
