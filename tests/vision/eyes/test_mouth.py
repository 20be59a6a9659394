import cv2
import numpy as np
import pytest

from cofpv_vision.eyes.mouth import Mouth
from cofpv_vision.eyes.patches import similarity

FRAME_NS = 33_333_333
POSE = similarity(2, 0, 160, 40)


def face(open_mm=0.0, light=1.0):
    picture = np.full((240, 320), 150.0)
    cv2.ellipse(picture, (160, 40 + 2 * 35), (24, 8), 0, 0, 360, 90, -1)
    cv2.ellipse(picture, (160, 40 + 2 * 68), (48, round(3 + open_mm)), 0, 0, 360, 40, -1)
    return (light * picture + np.random.default_rng(round(100 * light)).normal(0, 3, picture.shape)).astype(np.uint8)


def motions(pictures, pose=POSE):
    mouth = Mouth()
    measured = (mouth.motion(picture, pose, at * FRAME_NS) for at, picture in enumerate(pictures))
    return [motion for motion in measured if motion is not None]


def test_lips_that_move_show_and_light_that_changes_does_not():
    assert min(motions([face(mm) for mm in (0, 3, 6, 3, 0)])) > 0.05
    assert max(motions([face(light=light) for light in (1, 0.9, 0.8, 0.7, 0.6)])) < 0.01


def test_a_camera_on_its_side_sees_the_same():
    pictures = [face(mm) for mm in (0, 3, 6)]
    turned = [np.ascontiguousarray(np.rot90(picture)) for picture in pictures]
    assert motions(turned, similarity(0, -2, 40, 159)) == pytest.approx(motions(pictures), abs=1e-3)


def test_a_mouth_outside_the_picture_is_not_measured():
    assert motions([face(mm)[:150] for mm in (0, 3, 6)]) == []
