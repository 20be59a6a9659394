"""The face camera: where both eyes point, frame by frame. docs/eyes.md explains the method."""

from cofpv_vision.eyes.face import Face, find_face
from cofpv_vision.eyes.loading import warm_up
from cofpv_vision.eyes.tracker import EyeTracker

__all__ = ["EyeTracker", "Face", "find_face", "warm_up"]
