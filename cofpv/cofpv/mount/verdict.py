"""A few lines on how well a face camera sees the eyes, with what to change."""

import math
from array import array
from collections import Counter
from statistics import median

from cofpv_protocol.messages.measurements import Eyes

MAX_LOST_SHARE = 0.1
MAX_CLOSED_SHARE = 0.25  # blinks take about a tenth of the time in conversation
MIN_IRIS_PX = 20  # wide. Under this, one pixel is more than 3° of gaze
MAX_NOISE_DEG = 0.8
MAX_SLIP_MM = 4.0  # about 2.5° of the helmet
MIRRORING = "A face video alone cannot show whether it is mirrored. A session checks that, and undoes it."


class Tally:
    def __init__(self) -> None:
        self.frames = Counter[str]()
        self._widths_px, self._noises = array("f"), array("f")
        self._slip_mm, self._restarts = 0.0, 0

    def add(self, eyes: Eyes) -> None:
        self.frames[eyes.state] += 1
        self._slip_mm, self._restarts = max(self._slip_mm, 1000 * math.hypot(*eyes.slip_m)), eyes.model
        if eyes.iris_radius_px:
            self._widths_px.append(2 * eyes.iris_radius_px)
            self._noises.append(eyes.noise)

    def describe(self, damaged_frames: int) -> str:
        """Needs at least one open frame."""
        total = self.frames.total()
        opened, closed, lost = (self.frames[state] / total for state in ("open", "closed", "lost"))
        width_px, noise_deg = median(self._widths_px), math.degrees(median(self._noises))
        lines = [
            f"Frames    {total}: {opened:.0%} measured, {closed:.0%} closed, {lost:.0%} with the face not found",
            f"Iris      {width_px:.0f} px wide",
            f"Noise     {noise_deg:.2f}° in a typical frame",
            f"Slip      {self._slip_mm:.1f} mm at most",
            *[f"Restarts  {self._restarts}; each needs a new calibration"] * bool(self._restarts),
            *[f"Damaged   {damaged_frames} frames, left out"] * bool(damaged_frames),
        ]
        faults = {
            "The face is often lost: keep both eyes and the nose in view, and clear of hair.": lost > MAX_LOST_SHARE,
            "The irises are often hidden: lower the camera, and avoid glare on glasses.": closed > MAX_CLOSED_SHARE,
            "The eyes are small: move the camera nearer, or film at a higher resolution.": width_px < MIN_IRIS_PX,
            "The gaze is noisy: add light, check the focus, or lower the camera.": noise_deg > MAX_NOISE_DEG,
            "The helmet moves on the head: tighten it.": self._slip_mm > MAX_SLIP_MM or self._restarts,
        }
        advice = [advice for advice, found in faults.items() if found] or ["The mount is good."]
        return "\n".join([*lines, "", MIRRORING, *advice])
