"""Who is who in one wearer's scene, with no face recognition.

When a wearer turns their head, their own scene camera says so, and their face turns in everyone else's. Each track
keeps a score, in nats, for each wearer whose turns it might be showing. The seating order and the fused room add to it.
"""

import math
from dataclasses import dataclass

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_calib.looks import NOBODY
from cofpv_calib.rotations import Vector, angle_between, minus, plus, times, vector
from cofpv_hub.engine.snapshot.records import MOST_TRACKS, SavedTrack

SAMPLES_PER_S = 2.0  # independent ones: a head moves slowly
MEAN_S = 5.0  # slower changes are drift, or people changing places
MEMORY_S = 25.0  # of time in view
FARTHEST_RAD = math.radians(50)  # from its mean; a larger turn is the body's, and takes the mean along
SLOPES = (0.3, 1.8)  # of a face's apparent yaw against the true one
YAW_NOISE_RAD = math.radians(2.5)
PROFILE_RAD = math.radians(55)  # towards this, a face's looks stop telling how far it is turned
MIMICRY = 0.15  # nats a sample that a wrong wearer earns, since all turn to the same speaker
LIVELY_RAD = math.radians(8)  # the standard deviation of yaw at which half of that applies
FITTED_TERMS = 2.0  # a mean and a slope explain this many samples for nothing

NAMING = 5.0  # the score that a name needs
LEAD = 3.0  # and its lead over other names for the track, and over other tracks for the name
HINT = NAMING + LEAD  # what a matching seat is worth
WITNESS = 13.0  # and a matching place in the room
BELIED = -2.5  # a name whose turns score less is wrong, whatever else speaks for it
DOUBT_S = 30.0
ABSENT_CAP = 10.0  # the most that a track out of view counts for: its owner may have moved
USUAL_S = 10.0
DISPLACED_RAD = math.radians(20)  # more than leaning, or a lens that is stated wrongly, moves a face
SPREADS = [0, 3, 4, 5]  # of a track's moments: all but the means


@dataclass
class Track:
    moments: Array  # for each wearer: weight, their mean yaw, the face's, and the three products about those
    scores: Array  # for each wearer
    seen_s: float
    place: Vector  # in the steadied frame
    usual: Vector  # where it has been of late
    sampled_s: float = -math.inf
    person: int = NOBODY
    pinned: bool = False  # named by the operator, or with hindsight
    seat: int = NOBODY  # whom the seating order suggests
    room: int = NOBODY  # whom the fused room suggests
    refuted: bool = False  # it had a name, and its turns showed that wrong
    doubted: int = NOBODY  # that name, which for a while only its own turns can give back
    doubted_s: float = -math.inf

    @property
    def placed(self) -> bool:
        """False from when it is restored until it is seen again."""
        return self.seen_s > -math.inf

    @property
    def displaced(self) -> bool:
        """Whether it, or the wearer who sees it, has gone to another place."""
        return angle_between(self.place, self.usual) > DISPLACED_RAD

    def settle(self, step_s: float) -> None:
        self.usual = plus(self.usual, times(minus(self.place, self.usual), min(step_s, 1) / USUAL_S))


class Identity:
    def __init__(self, wearer: int, wearers: int, left_to_right: list[int]) -> None:
        self.tracks: dict[int, Track] = {}
        self._wearer, self._wearers, self._left_to_right = wearer, wearers, left_to_right

    def see(self, number: int, time_s: float, place: Vector) -> Track:
        track = self.tracks.get(number)
        if track is None:
            if len(self.tracks) >= MOST_TRACKS:
                del self.tracks[min(self.tracks, key=lambda old: self.tracks[old].seen_s)]
            track = self.tracks[number] = Track(
                np.zeros((self._wearers, 6)), np.zeros(self._wearers), time_s, place, place
            )
        if not track.placed:
            track.usual = place
        track.seen_s, track.place = time_s, place
        return track

    @property
    def seated(self) -> bool:
        """Whether the seating order still holds."""
        return bool(self._left_to_right)

    def saved(self, frame_s: float) -> tuple[SavedTrack, ...]:
        """Whose each track is, but not how it faced, nor where it was unless it is in the frame of this time."""
        return tuple(
            SavedTrack(
                number=number,
                person=track.person,
                pinned=track.pinned,
                seat=track.seat,
                room=track.room,
                refuted=track.refuted,
                doubted=track.doubted if track.seen_s < track.doubted_s + DOUBT_S else NOBODY,
                scores=track.scores,
                moments=track.moments[:, SPREADS],
                place=np.array(track.place) if track.seen_s >= frame_s else None,
            )
            for number, track in self.tracks.items()
            if track.seen_s >= frame_s or track.person != NOBODY or track.pinned
        )

    def restore(self, tracks: tuple[SavedTrack, ...], seated: bool, frame_s: float) -> None:
        self._left_to_right = self._left_to_right if seated else []
        for saved in tracks:
            seen_s, place = (-math.inf, (0.0, 0.0, 0.0)) if saved.place is None else (frame_s, vector(saved.place))
            track = self.see(saved.number, seen_s, place)
            track.person, track.pinned, track.seat, track.room = saved.person, saved.pinned, saved.seat, saved.room
            track.refuted, track.doubted, track.doubted_s = saved.refuted, saved.doubted, frame_s
            track.scores, track.moments[:, SPREADS], track.moments[:, 1] = saved.scores, saved.moments, np.nan

    def learn(self, track: Track, time_s: float, yaw_rad: float, own_yaws_rad: Array) -> None:
        """Set a face's apparent yaw beside every wearer's own; theirs is NaN where their camera is silent."""
        step_s, track.sampled_s = min(time_s - track.sampled_s, 1 / SAMPLES_PER_S), time_s
        _learn(track.moments, track.scores, step_s, yaw_rad, own_yaws_rad)

    def impostors(self, present: list[Track]) -> list[int]:
        """The names of tracks whose turns belie them."""
        return [t.person for t in present if t.person != NOBODY and not t.pinned and t.scores[t.person] < BELIED]

    def question(self, person: int) -> None:
        """Someone has left their seat, and a tracker can lose a walker to whoever they pass or replace.

        So their name must be earned anew, and in their own view every name.
        """
        if self._wearers > 2:
            self._left_to_right = []
        for track in self.tracks.values():
            theirs = person in (track.person, self._wearer)
            rows = slice(None) if theirs else person
            track.moments[rows] = track.scores[rows] = 0
            track.seat = track.room = NOBODY
            if theirs and not track.pinned and track.person != NOBODY:
                track.person, track.refuted = NOBODY, True

    def forget(self, person: int) -> None:
        """Someone has changed places. A track that has their name on others' word alone starts afresh."""
        self._left_to_right = []
        for track in self.tracks.values():
            track.seat = NOBODY
            if person in (track.person, track.room) and track.scores[person] < NAMING and not track.pinned:
                track.moments[:] = track.scores[:] = 0
                track.person, track.room, track.refuted = NOBODY, NOBODY, True
                track.doubted, track.doubted_s = person, track.seen_s

    def pin(self, track: Track, person: int) -> None:
        for other in self.tracks.values():
            if other.person == person != NOBODY:
                other.person, other.pinned = NOBODY, False
        track.person, track.pinned = person, True

    def suggest_seats(self, left_to_right: list[Track]) -> None:
        """With as many faces as there are other seats, the seating order says who each one is."""
        if len(left_to_right) == len(self._left_to_right):
            for track, person in zip(left_to_right, self._left_to_right, strict=True):
                track.seat = person

    def assign(self, present: list[Track], absent: list[Track]) -> None:
        """Name the tracks in view, best first. Those out of view compete, so that a bystander gets no vacant name."""
        pinned = {track.person for track in present + absent if track.pinned}
        free = [person for person in range(self._wearers) if person != self._wearer and person not in pinned]
        placed_here = {track.room for track in present if track.person == NOBODY}
        claims = [
            (min(self._score(track, person), ABSENT_CAP), person, track)
            for track in absent
            if (person := track.person) in free and person not in placed_here
        ]
        claims += [
            (self._score(track, person), person, track) for track in present if not track.pinned for person in free
        ]
        claims.sort(key=lambda claim: -claim[0])
        named: dict[int, Track] = {}
        while claims and claims[0][0] >= NAMING:
            score, person, track = claims.pop(0)
            rival = next((other for other, whom, which in claims if whom == person or which is track), 0.0)
            if person == track.person or score - rival >= LEAD:
                named[person] = track
            claims = [claim for claim in claims if claim[1] != person and claim[2] is not track]

        for track in self.tracks.values():
            if track.person != NOBODY and named.get(track.person) is not track:
                refuted = not track.pinned and self._score(track, track.person) < NAMING
                if refuted or track.person in named:
                    track.person, track.pinned, track.refuted = NOBODY, False, refuted
        for person, track in named.items():
            track.person, track.refuted = person, False

    def _score(self, track: Track, person: int) -> float:
        # A name that is held counts as a hint, so that it lasts while both heads are still.
        witnessed = track.room == person and not (track.doubted == person and track.seen_s < track.doubted_s + DOUBT_S)
        hints = HINT * (track.seat, track.person).count(person) + WITNESS * witnessed
        return float(track.scores[person]) + hints


@compiled
def _learn(moments: Array, scores: Array, step_s: float, yaw_rad: float, own_yaws_rad: Array) -> None:
    yaw_rad = PROFILE_RAD * math.tanh(yaw_rad / PROFILE_RAD)
    for wearer in range(len(moments)):
        row = moments[wearer]
        if math.isnan(own_yaws_rad[wearer]):
            row[1] = np.nan
            continue
        turned = -own_yaws_rad[wearer]  # who turns to their own right points to the left of the picture
        if not row[0] or math.isnan(row[1]):
            row[1], row[2] = turned, yaw_rad
        telling = 1 - (row[2] / PROFILE_RAD) ** 2
        keep, weight = 1 - step_s / MEMORY_S, step_s * SAMPLES_PER_S * telling
        row[0] = row[0] * keep + weight
        row[1] = min(max(row[1], turned - FARTHEST_RAD), turned + FARTHEST_RAD)
        x, y = turned - row[1], yaw_rad - row[2]
        follow = max(weight / row[0], step_s / MEAN_S)
        row[1] += follow * x
        row[2] += follow * y
        row[3] = row[3] * keep + weight * x * x
        row[4] = row[4] * keep + weight * x * y
        row[5] = row[5] * keep + weight * y * y

        xx, xy, yy = row[3] / row[0], row[4] / row[0], row[5] / row[0]
        slope = min(max(xy / (xx + 1e-9), SLOPES[0] * telling), SLOPES[1])
        unexplained = (yy - 2 * slope * xy + slope**2 * xx + YAW_NOISE_RAD**2) / (yy + YAW_NOISE_RAD**2)
        lively = max(xx, yy) / (max(xx, yy) + LIVELY_RAD**2)
        scores[wearer] = max(row[0] - FITTED_TERMS, 0) * (-math.log(unexplained) / 2 - MIMICRY * lively)
