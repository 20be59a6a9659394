"""The second opinion: where the iris network says that this wearer looks, and how a rim fit is weighed against that."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from cofpv_calib.arrays import Array
from cofpv_vision.eyes.eyeball import ARM, GAZE, GAZE_X, GAZE_Y, centres
from cofpv_vision.eyes.lids import openings_mm
from cofpv_vision.eyes.limbus_fit import MIN_SUPPORT_MM, Fit
from cofpv_vision.eyes.sketch import Sketch, darkness_of, sketch_eyes
from cofpv_vision.picture import Picture

# Standard errors, in sines, sideways and vertically. The network falls short in a wide look, by the gaze's square.
NETWORK_ERROR, NETWORK_WIDE_ERROR = np.array([0.025, 0.035]), np.array([0.4, 0.1])
RIM_ERROR_MM = np.array([0.025, 0.1])  # over the rim's support: what lashes, shadows and glints do to a fit
DISCORD_SHARE = np.array([0.1, 0.25])  # of the two eyes' difference. They can converge, but not part vertically
LEAST_SUPPORT_MM = 0.2
CLEAR_SUPPORT_MM = 2.5  # a rim with more is seldom false
OUTLIER = 3.0  # standard errors
GAIN, GAIN_SPREAD, OFFSET_SPREAD = 1.15, 0.1, 0.04  # from the network's gaze to the rim's, among people

# An eye's openness is its opening times its iris's darkness, each as a share of what is usual.
SHUT_SHARE, OPEN_SHARE = 0.44, 0.75  # between the two, the error grows
WINK_SHARE = 0.72  # an eye beside a shut one is shutting too, unless it is more open than this
LESSER_EYE_SHARE = 0.5  # of the other's openness, under which an eye is left out
SHUT_MM = 3.0
SHUTTING_ERROR = 0.05
HIDDEN_SHARE = 0.4  # of an iris's usual darkness
MISSED_SHARE, MISSED_ERROR = 0.25, 0.5  # the network has missed irises that are this much darker where the rim is
USUAL_OPINIONS = 100  # the memory of what is usual
# Anybody's eye is open if it is this wide, in mm, and its iris this dark. What is usual follows such eyes even while
# they count as shut, or a lasting haze or squint would shut them for good.
LEAST_USUAL = np.array([[4.0], [0.1]])

THUMBNAIL = np.s_[:, 15:63, 9:99], (30, 32)  # the part of the patches that is compared, and its size at a pixel a mm
UNCHANGED = 0.99  # correlation with the eyes that were last sketched, over which that sketch still holds


@dataclass(frozen=True)
class Opinion:
    sketch: Sketch
    gaze: Array
    error: Array  # in a look straight ahead
    shown: Array  # whether each eye is open and uncovered
    openness: float = 1.0  # of those, as a share of what is usual

    @classmethod
    def of(cls, sketch: Sketch, eyes: Array, shown: Array) -> "Opinion":
        ahead = eyes.copy()
        ahead[GAZE] = 0
        gazes = (sketch.irises_mm - centres(ahead))[shown] / eyes[ARM]
        error = np.hypot(NETWORK_ERROR * (2 / len(gazes)) ** 0.5, (gazes[-1] - gazes[0]) * DISCORD_SHARE)
        return cls(sketch, gazes.mean(0), error, shown)

    def variance(self, fit: Fit) -> Array:
        """How far it may be out, if the eyes are turned as far as it says, or as a well supported fit does."""
        squares = np.maximum(self.gaze**2, fit.eyes[GAZE] ** 2 * min(fit.support_mm / CLEAR_SUPPORT_MM, 1))
        return np.asarray((self.error + NETWORK_WIDE_ERROR @ squares) ** 2)

    def surprise(self, fit: Fit) -> float:
        """The squared distance of a fit from this opinion, in standard errors."""
        return float(((fit.eyes[GAZE] - self.gaze) ** 2 / (self.variance(fit) + rim_variance(fit))).sum())

    def credit_mm(self, fit: Fit) -> float:
        """A fit's support, less the further it strays."""
        return fit.support_mm / (1 + (self.surprise(fit) / OUTLIER**2) ** 2)

    def weighed(self, fit: Fit) -> tuple[Array, Array]:
        """The gaze by both, and its variance. Their quarrel counts in that, so a wrong fit states no small error."""
        own, rims = self.variance(fit), rim_variance(fit._replace(support_mm=self.credit_mm(fit)))
        share, apart = own / (own + rims) * (fit.support_mm > 0), fit.eyes[GAZE] - self.gaze
        return self.gaze + share * apart, (1 - share) * (own + share * apart**2)


def rim_variance(fit: Fit) -> Array:
    own = np.array([fit.covariance[GAZE_X, GAZE_X], fit.covariance[GAZE_Y, GAZE_Y]])
    return np.asarray(own + (RIM_ERROR_MM / (fit.support_mm + LEAST_SUPPORT_MM)) ** 2)


class Opinions:
    """Asks the network no more often than the eyes change, and learns how it errs on this wearer."""

    def __init__(self, sketch: Sketch, patches: Array, eyes: Array) -> None:
        """From a portrait, whose `eyes` it will give again."""
        self._sketch, self._thumbnail = sketch, _thumbnail(patches)
        self._usual = np.maximum([openings_mm(sketch.lids_mm), sketch.darkness(patches)], LEAST_USUAL)
        self._opinions = 1
        self.expect(eyes[GAZE] - GAIN * Opinion.of(sketch, eyes, np.ones(2, bool)).gaze, np.full(2, GAIN))

    def expect(self, offset: Array, gain: Array) -> None:
        """Start from these, which lead on each axis from the network to the rim."""
        self.offset, self.gain, firmness = offset, gain, np.array([OFFSET_SPREAD, GAIN_SPREAD]) ** -2
        self._equations = np.array(
            [np.column_stack([np.diag(firmness), firmness * axis]) for axis in np.c_[offset, gain]]
        )

    def ask(self, picture: Picture, pose: Array, patches: Array, eyes: Array, fit: Fit) -> Opinion | None:
        """None if both eyes are shut or hidden. Irises that the network has missed may show where `fit` has them."""
        thumbnail = _thumbnail(patches)
        if fresh := thumbnail @ self._thumbnail < UNCHANGED:
            self._sketch, self._thumbnail = sketch_eyes(picture, pose), thumbnail
        seen = np.array([openings_mm(self._sketch.lids_mm), self._sketch.darkness(patches)])
        opening, darkness = np.clip(seen / self._usual, 0, [[np.inf], [1.0]])
        by_rim = darkness_of(patches, self._sketch.lids_mm, centres(fit.eyes)) / self._usual[1]
        if missed := fit.support_mm > 2 * MIN_SUPPORT_MM and min(by_rim.mean(), 1) > darkness.mean() + MISSED_SHARE:
            darkness = np.clip(by_rim, 0, 1)
        openness = opening * darkness * (seen[0] > SHUT_MM) * (darkness > HIDDEN_SHARE)
        shown = openness > LESSER_EYE_SHARE * min(openness.max(), 1)
        if openness.mean() < SHUT_SHARE and openness.max() < WINK_SHARE:
            self._usual += (seen - self._usual) * (seen > LEAST_USUAL).all() / USUAL_OPINIONS
            return None
        if fresh and shown.all() and not missed:
            self._opinions += 1
            self._usual += (seen - self._usual) / min(self._opinions + 2, USUAL_OPINIONS)
        raw = Opinion.of(self._sketch, eyes, shown)
        share = float(openness[shown].mean())
        shutting = max(OPEN_SHARE - share, 0) / (OPEN_SHARE - SHUT_SHARE)
        error = np.hypot(raw.error, SHUTTING_ERROR * shutting + MISSED_ERROR * missed)
        return replace(raw, gaze=self.offset + self.gain * raw.gaze, error=error, openness=share)

    def learn(self, opinion: Opinion, fit: Fit) -> None:
        """From a clear rim, so that the gaze makes no jump when the network has to stand in for it."""
        weights = 1 / (opinion.variance(fit) + rim_variance(fit)) / (1 + opinion.surprise(fit) / OUTLIER**2)
        rows = np.column_stack([np.ones(2), (opinion.gaze - self.offset) / self.gain, fit.eyes[GAZE]])
        self._equations += weights[:, None, None] * rows[:, :2, None] * rows[:, None]
        self.offset, self.gain = np.linalg.solve(self._equations[..., :2], self._equations[..., 2:])[..., 0].T


def _thumbnail(patches: Array) -> Array:
    part, size = THUMBNAIL
    small = cv2.resize(np.vstack(tuple(patches[part])), size, interpolation=cv2.INTER_AREA).reshape(2, -1)
    small -= small.mean(1, keepdims=True)
    return np.asarray(small.ravel() / (np.linalg.norm(small) + 1e-6))
