"""Makes what a second tracker measures late fit between what the first measured live.

Each tracker has its own drift, its own numbers for faces and its own model of the eyes. Both measure the frame before
a gap, and the difference between their answers is taken out of the frames in the gap.
"""

from dataclasses import replace
from math import dist

from cofpv_calib.rotations import compose, inverse
from cofpv_protocol.messages import Point
from cofpv_protocol.messages.measurements import Eyes, Measurement, Scene

SAME_FACE_WIDTHS = 0.5  # two trackers put one face nearer together than this


def aligned(body: Measurement, late: Measurement, live: Measurement) -> Measurement:
    """`late` and `live` are of one frame, and `body` is from the same tracker as `late`."""
    if isinstance(body, Scene) and isinstance(late, Scene) and isinstance(live, Scene):
        tracks = {
            ours.track: theirs.track
            for ours in late.faces
            for theirs in live.faces
            if dist((ours.x_px, ours.y_px), (theirs.x_px, theirs.y_px)) < SAME_FACE_WIDTHS * theirs.width_px
        }
        orientation = compose(compose(live.orientation, inverse(late.orientation)), body.orientation)
        faces = tuple(replace(face, track=tracks.get(face.track, face.track)) for face in body.faces)
        return replace(body, orientation=orientation, faces=faces)
    if isinstance(body, Eyes) and isinstance(late, Eyes) and isinstance(live, Eyes):
        if body.model == late.model and body.direction and late.direction and live.direction:
            direction = _shifted(body.direction, late.direction, live.direction)
            return replace(
                body, direction=direction, slip_m=_shifted(body.slip_m, late.slip_m, live.slip_m), model=live.model
            )
        if body.direction and not body.model == late.model == live.model:
            return Eyes("lost", model=live.model)  # another model would start the calibration afresh
        return replace(body, model=live.model)
    return body


def _shifted(point: Point, late: Point, live: Point) -> Point:
    return point[0] + live[0] - late[0], point[1] + live[1] - late[1]
