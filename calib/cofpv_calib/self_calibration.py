"""One wearer's calibration: when the looks so far settle the eye map, and what to say while they do not."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_calib.evidence import Evidence
from cofpv_calib.eye_map import HABIT, OFFSET, EyeMap
from cofpv_calib.looks import NOBODY
from cofpv_calib.ransac import DISTINCT_RAD, rough_maps
from cofpv_calib.refinement import Fit, refine
from cofpv_calib.rotations import angle_between

Source = Literal["speech", "labels", "both"]

RIVALS = 5
FIRST_STEPS, LATER_STEPS = 6, 2
FEWEST_VISITS = 4.0  # to any face, unless labels or an earlier map vouch for the fit
FEWEST_EXPECTED = 1.5  # visits to the speaker, or to a labelled face
FEWEST_LABELLED = 3  # fixations; with fewer, a wrong label could not be outvoted
LEAD_NATS = 6.0  # that the best map needs over chance and over its best rival
# The wider a fit lets looks scatter, the more a busy spot of the table can earn by passing for a face.
CHANCE_NATS, CHANCE_SCATTER_RAD = 0.45, math.radians(2)  # a visit, at this scatter; it grows with the square
OVERTHROW = 2.0  # times the present map's support; half a minute of looking beside the speaker earns less
TRIAL_LOOKS = 30  # a map that rests on its prior is not given up for want of support from fewer
HABIT_SPREAD_M = 0.15
# People's favourite point on a face lies anywhere from the eyes to the mouth. Speech cannot tell that from an offset.
UNSEEN_HABIT_M = 0.025
NARROW_RAD = math.radians(4)  # standard deviation of the looks' bearings, under which the gain rests on its prior


@dataclass(frozen=True)
class Verdict:
    """What a set of looks says. `map` is None unless it can be trusted."""

    map: EyeMap | None = None
    progress: float = 0.0
    missing: str = "needs to hear someone else speak"
    looks: int = 0


def usable(looks: Array, source: Source) -> Array:
    """The looks that may teach the map. Labels count once there are enough of them."""
    looks = looks[~looks["held_out"]]
    labelled = looks["label"] != NOBODY
    if source == "speech" or labelled.sum() < FEWEST_LABELLED:
        looks["label"] = NOBODY
        labelled[:] = False
    teaching: Array = looks[labelled | ((looks["speaker"] != NOBODY) & (source != "labels"))]
    return teaching


def calibrate(
    evidence: Evidence, prior: EyeMap, rng: np.random.Generator, present: EyeMap | None = None, again: bool = False
) -> Verdict:
    """Two-stage RANSAC. The `present` map stays unless another is far better; `again` says that the prior was one."""
    prior = _with_habit(evidence, prior)
    fits = [refine(evidence, prior, rough, FIRST_STEPS) for rough in rough_maps(evidence, prior, rng, RIVALS)]
    best = max(fits, key=lambda fit: fit.support, default=None)
    if present is not None:
        held = refine(evidence, prior, present, FIRST_STEPS)
        rivalled = best is not None and _differ(evidence, best, held)
        if best is not None and not rivalled and best.support > held.support + 1:
            held = best
        overthrown = best is not None and rivalled and _overthrows(evidence, best, held)
        untried = again and len(evidence.looks) < TRIAL_LOOKS
        if not overthrown and (untried or held.support > _chance(evidence, held)):
            return _trusted(evidence, held)
    if best is None:
        return Verdict(missing="needs to have a named speaker in view") if len(evidence.looks) else Verdict()

    rival = max([0.0, *(fit.support for fit in fits if _differ(evidence, fit, best))])
    lead = (best.support - rival) / (LEAD_NATS + _chance(evidence, best))
    proof = evidence.weights @ _on_expected(evidence, best) / FEWEST_EXPECTED
    if not again and not _labelled(evidence).any():
        proof = min(proof, evidence.weights @ best.shares.sum(1) / FEWEST_VISITS)
    if proof < 1:
        return Verdict(None, float(max(min(lead, proof), 0)), "needs more looks at a speaker")
    if lead < 1:
        return Verdict(None, max(lead, 0), "looks at the speaker too seldom to tell those looks from the others")
    return _trusted(evidence, best)


def follow(evidence: Evidence, prior: EyeMap, present: EyeMap) -> Verdict:
    """The second stage alone: cheap enough for every new look."""
    return _trusted(evidence, refine(evidence, _with_habit(evidence, prior), present, LATER_STEPS))


def _labelled(evidence: Evidence) -> Array:
    labelled: Array = (evidence.looks["label"] != NOBODY) & (evidence.expected != NOBODY)
    return labelled


def _with_habit(evidence: Evidence, prior: EyeMap) -> EyeMap:
    """Labels show where the eyes really point, and then speech need not be believed about that."""
    return prior.loosened(HABIT, HABIT_SPREAD_M) if _labelled(evidence).any() else prior


def _on_expected(evidence: Evidence, fit: Fit) -> Array:
    """For each look, the probability that it was on the speaker, or on the labelled face."""
    return np.where(evidence.expected != NOBODY, fit.shares[np.arange(len(fit.shares)), evidence.expected], 0)


def _chance(evidence: Evidence, fit: Fit) -> float:
    visits = evidence.weights @ (fit.shares.sum(1) * ~_labelled(evidence))
    return float(CHANCE_NATS * visits * (fit.map.scatter_rad.mean() / CHANCE_SCATTER_RAD) ** 2)


def _overthrows(evidence: Evidence, fit: Fit, present: Fit) -> bool:
    more_labels = (_on_expected(evidence, fit) - _on_expected(evidence, present))[_labelled(evidence)].sum()
    return bool(more_labels > 1 or fit.support > OVERTHROW * present.support + LEAD_NATS)


def _differ(evidence: Evidence, fit: Fit, other: Fit) -> bool:
    eye, slip_m = (tuple(map(float, evidence.looks[field].mean(0))) for field in ("eye", "slip_m"))
    rays = [each.map.ray((eye[0], eye[1]), (slip_m[0], slip_m[1])) for each in (fit, other)]
    return angle_between(*rays) > DISTINCT_RAD


def _trusted(evidence: Evidence, fit: Fit) -> Verdict:
    on_face = fit.shares > 0.5
    eye_map = fit.map
    if on_face.any() and not _labelled(evidence).any():
        covariance = eye_map.covariance.copy()
        covariance[OFFSET + 1, OFFSET + 1] += np.mean(UNSEEN_HABIT_M / evidence.looks["distance_m"][on_face]) ** 2
        eye_map = replace(eye_map, covariance=covariance)
    verdict = Verdict(eye_map, 1.0, "", int(on_face.sum()))
    sideways = evidence.looks["ray"][on_face][:, 0]
    if len(sideways) and sideways.std() < NARROW_RAD:
        return replace(verdict, missing=f"needs a speaker on the {'left' if sideways.mean() > 0 else 'right'}")
    return verdict
