"""Trackers through a restart, from their saved records alone."""

import math
from functools import partial

import numpy as np
import pytest

from benchmarks import eyes_clips
from benchmarks.eyes_real import directions
from cofpv_calib.lens import Lens
from cofpv_calib.rotations import length, turn_between
from cofpv_protocol.codec import BadMessage
from cofpv_protocol.saved import pack, unpack
from cofpv_vision.cameras import SavedVision
from cofpv_vision.eyes import EyeTracker
from cofpv_vision.picture import Picture
from cofpv_vision.scene import SceneTracker
from tests.vision.eyes.test_tracker import photograph
from tests.vision.scene.room import WIDE, Shot, person, turned

pytestmark = pytest.mark.usefixtures("shared")
FRAME_NS = 33_333_333


def measure(tracker, pictures, first=0):
    return [tracker.measure(picture, frame * FRAME_NS) for frame, picture in enumerate(pictures, first)]


def restarted(tracker, fresh):
    saved = tracker.saved()
    fresh.restore(unpack(type(saved), pack(saved)))
    return fresh


def test_the_gaze_keeps_its_zero_and_the_slip_its_origin():
    wearer, tracker = eyes_clips.people()[3], EyeTracker()
    measure(tracker, [photograph(wearer)] * 30 + [photograph(wearer, y=5.0)] * 15)
    again, later = restarted(tracker, EyeTracker()), [photograph(wearer, x=1.0, y=5.5)] * 25
    expected, found = measure(tracker, later, 46)[-1], measure(again, later, 200)[-1]
    assert (found.state, found.model) == ("open", 0)
    assert math.degrees(math.dist(*directions([found, expected]))) < 0.3
    assert found.slip_m == pytest.approx(expected.slip_m, abs=2e-4)


@pytest.mark.parametrize(("who", "moved_mm"), [(4, 0.0), (3, 8.0)], ids=["another person", "a helmet that was off"])
def test_a_face_that_is_not_as_it_was_gets_a_new_model(who, moved_mm):
    people, tracker = eyes_clips.people(), EyeTracker()
    measure(tracker, [photograph(people[3])] * 10)
    found = measure(restarted(tracker, EyeTracker()), [photograph(people[who], y=moved_mm)] * 85, 200)
    assert {eyes.model for eyes in found if eyes.direction} == {1}


@pytest.mark.parametrize("pan_deg", [0, 25])
def test_the_steadied_frame_and_the_tracks_hold_though_the_head_has_turned(pan_deg):
    new = partial(SceneTracker, partial(Lens.from_fov, "equidistant", 120))
    first, then = (
        Picture.from_rgb(Shot(turned(pan), [person(15, -10), person(3, 25)]).image(WIDE)) for pan in (0, pan_deg)
    )
    before = measure(tracker := new(), [first] * 15)[-1]
    after = measure(restarted(tracker, new()), [then] * 8, 200)[-1]
    assert after.steady
    assert math.degrees(length(turn_between(before.orientation, after.orientation))) == pytest.approx(pan_deg, abs=0.3)
    left_to_right = [
        [face.track for face in sorted(each.faces, key=lambda face: face.x_px)] for each in (before, after)
    ]
    assert len(left_to_right[0]) == 2
    assert left_to_right[0] == left_to_right[1]


def test_tiles_of_another_shape_are_refused():
    measure(tracker := EyeTracker(), [photograph(eyes_clips.people()[3])])
    saved = tracker.saved()
    vars(saved.corners)["first"] = np.zeros((4, 2, 2), "f4")
    with pytest.raises(BadMessage, match="shape"):
        unpack(SavedVision, pack(SavedVision(saved)))
