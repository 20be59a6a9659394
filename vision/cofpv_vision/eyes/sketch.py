"""What the iris network makes of two eyes. It is coarser than a rim fit, and far harder to fool."""

from dataclasses import dataclass

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_vision.eyes.face import brightened, moved
from cofpv_vision.eyes.lids import COLUMNS_MM, LOWER, UPPER, rows_between
from cofpv_vision.eyes.patches import EYES_MM, PX_PER_MM, TOP_MM, WIDTH_PX, column_at, similarity
from cofpv_vision.networks import IRIS_LANDMARKS, network
from cofpv_vision.picture import Picture

INPUT_PX = 64
CROP_MM = 68.0  # 2.3 times an eye's width, as the network was trained
LID_LANDMARKS = ([0, 9, 10, 11, 12, 13, 14, 15, 8], [0, 1, 2, 3, 4, 5, 6, 7, 8])
# From the network's input to each eye's coordinates. It knows one eye only, so the other is mirrored.
TO_EYES = [
    np.diag([mirror, 1, 1]) @ similarity(CROP_MM / INPUT_PX, 0, -CROP_MM / 2, -CROP_MM / 2) for mirror in (1, -1)
]
IRIS_MM = np.linspace(-3.5, 3.5, 8)  # sideways from an iris's centre: places that are surely on it,
BESIDE_MM = np.array([7.0, 8.0, 9.0])  # and just beside it


@dataclass(frozen=True)
class Sketch:
    """In eye coordinates. The network draws an open eye on a finger too, so it takes `darkness` to believe it."""

    lids_mm: Array  # [eye, upper or lower, patch column]
    corners_mm: Array  # [eye, left or right, xy]
    irises_mm: Array  # [eye, xy]
    radius_mm: float

    def darkness(self, patches: Array) -> Array:
        """For each eye, the share by which its iris is darker than what lies beside it."""
        return darkness_of(patches, self.lids_mm, self.irises_mm)


def sketch_eyes(picture: Picture, pose: Array) -> Sketch:
    lids, corners, irises = np.empty((2, 2, WIDTH_PX)), np.empty((2, 2, 2)), np.empty((2, 5, 2))
    for eye, to_eye in enumerate(TO_EYES):
        to_picture = pose @ similarity(1, 0, *EYES_MM[eye]) @ to_eye @ similarity(1, 0, 0.5, 0.5)
        outputs = network(IRIS_LANDMARKS)(brightened(picture.crop_rgb(to_picture[:2], INPUT_PX, INPUT_PX)))
        outline, irises[eye] = (moved(output.reshape(-1, 3)[:, :2], to_eye) for output in outputs)
        for lid, landmarks in enumerate(LID_LANDMARKS):
            points = outline[landmarks[:: 1 - 2 * eye]]
            lids[eye, lid] = np.interp(COLUMNS_MM, np.maximum.accumulate(points[:, 0]), points[:, 1])
            corners[eye] = points[[0, -1]]
    lids[:, LOWER] = np.maximum(lids[:, UPPER], lids[:, LOWER])
    return Sketch(lids, corners, irises[:, 0], float(np.abs(irises[:, 1, 0] - irises[:, 3, 0]).mean() / 2))


@compiled
def darkness_of(patches: Array, lids_mm: Array, irises_mm: Array) -> Array:
    """Row by row, so that lashes, which run across, count for nothing; and by the darker half, past any glints."""
    darkness = np.zeros(2)
    for eye in range(2):
        patch = patches[eye]
        x_mm = irises_mm[eye, 0]
        top, bottom = rows_between(lids_mm[eye], column_at(x_mm))
        iris, left, right = 0.0, 1.0, 1.0
        middle, reach = int((irises_mm[eye, 1] - TOP_MM) * PX_PER_MM), int(IRIS_MM[-1] * PX_PER_MM)
        top, bottom = max(top + (bottom - top) // 5, middle - reach), min(bottom - (bottom - top) // 6, middle + reach)
        for row in range(top, bottom):
            mean = count = total = 0.0
            for aside_mm in IRIS_MM:
                mean += patch[row, column_at(x_mm + aside_mm)] / len(IRIS_MM)
            for aside_mm in IRIS_MM:
                shade = patch[row, column_at(x_mm + aside_mm)]
                if shade <= mean + 1e-3:
                    count += 1
                    total += shade
            iris += total / count
            for aside_mm in BESIDE_MM:
                left += patch[row, column_at(x_mm - aside_mm)] / len(BESIDE_MM)
                right += patch[row, column_at(x_mm + aside_mm)] / len(BESIDE_MM)
        if bottom > top:
            darkness[eye] = 1 - (iris + 1) / max(left, right)
    return darkness
