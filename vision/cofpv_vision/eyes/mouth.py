"""How much the lower face moves, by which a microphone can be told to be this wearer's. No word can be read from it."""

import cv2
import numpy as np

from cofpv_calib.arrays import Array
from cofpv_protocol.messages import SECOND_NS
from cofpv_vision.eyes.patches import similarity

CELL_MM, SAMPLES = 6.0, 3  # a cell is the mean of this many samples each way, against grain
COLUMNS, ROWS = 12, 13
TOP_MM, MOUTH_MM = 14.0, 66.0  # below the eyes
NOSE, LIPS = slice(0, 4), slice(6, ROWS)  # rows
TO_FACE = similarity(CELL_MM / SAMPLES, 0, -CELL_MM * COLUMNS / 2, TOP_MM)
DARKEST = 8.0  # added to the luma, or the grain in a shadow would be a large change
PERIOD_NS = (SECOND_NS // 20, SECOND_NS // 4)  # between two pictures that are compared: about half a syllable


class Mouth:
    def __init__(self) -> None:
        self._last: tuple[int, Array] | None = None

    def motion(self, luma: Array, pose: Array, time_ns: int) -> float | None:
        """None in the frames between two comparisons, and while the mouth is outside the picture."""
        last = self._last
        if last and 0 <= time_ns - last[0] < PERIOD_NS[0]:
            return None
        x_px, y_px = pose[:2, 1] * MOUTH_MM + pose[:2, 2]
        if not (0 <= x_px < luma.shape[1] and 0 <= y_px < luma.shape[0]):
            return None
        size, flags = (COLUMNS * SAMPLES, ROWS * SAMPLES), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        patch = cv2.warpAffine(luma, (pose @ TO_FACE)[:2], size, None, flags, cv2.BORDER_REPLICATE)
        cells = np.log(cv2.resize(patch.astype(np.float32), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA) + DARKEST)
        self._last = time_ns, cells
        if not last or not 0 < time_ns - last[0] < PERIOD_NS[1]:
            return None
        # Grain, moving light and a shaking camera change the nose as much as the lips.
        change = cells - last[1]
        lips, nose = (cv2.meanStdDev(change[rows])[1].item() for rows in (LIPS, NOSE))
        return float(max(lips - nose, 0.0))
