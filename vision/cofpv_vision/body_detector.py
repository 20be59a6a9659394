"""BlazePose's detector (Bazarevsky et al., 2020): heads that have shoulders under them, in one small square image.

It costs three times as much as the face detector and places a head only roughly. But it needs to see little of the
face, and is not taken in by the same things.
"""

from dataclasses import dataclass

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_vision.networks import BODY_DETECTOR, network

SIDE_PX = 224
LAYERS = ((8, 2), (16, 2), (32, 6))  # the stride in pixels, and the anchors at each step
ANCHORS_PX = np.concatenate(
    [
        np.repeat((np.indices((SIDE_PX // stride,) * 2)[::-1].reshape(2, -1).T + 0.5) * stride - 0.5, count, axis=0)
        for stride, count in LAYERS
    ]
)
# The last two of an anchor's points are between the shoulders, and above the head on a circle round the upper body.
# These shares of that radius were fitted to model-labelled heads in head-worn clips.
HEAD_ALONG, FACE_WIDTH = 0.28, 0.28


@dataclass(frozen=True)
class Head:
    score: float
    centre: Array
    face_width_px: float


def detect_heads(image: Array, least_score: float) -> list[Head]:
    """The heads in an RGB image of SIDE_PX by SIDE_PX, the surest first."""
    boxes, logits = network(BODY_DETECTOR)(image.astype(np.float32) / 127.5 - 1)
    heads: list[Head] = []
    anchors = np.flatnonzero(logits[:, 0] > np.log(least_score / (1 - least_score)))
    for anchor in anchors[np.argsort(-logits[anchors, 0])]:
        shoulders, above = boxes[anchor, -4:].reshape(2, 2) + ANCHORS_PX[anchor]
        centre = shoulders + HEAD_ALONG * (above - shoulders)
        if all(np.hypot(*(centre - head.centre)) > head.face_width_px for head in heads):
            score = 1 / (1 + np.exp(-float(logits[anchor, 0])))
            heads.append(Head(score, centre, FACE_WIDTH * float(np.hypot(*(above - shoulders)))))
    return heads
