"""Learns how each wearer's voice differs between the microphones, from examples that nobody has labelled.

An example is the mean of the cues over a quarter of a second of talk. A cue in one microphone is taken to be what all
share, plus that microphone's offset, plus a contrast if its wearer is the one who speaks. Labelling the examples and
fitting those in turn finds them. Arrays with a first axis of two hold the level and the flux.
"""

from dataclasses import dataclass

import numpy as np

from cofpv_calib.arrays import Array, compiled
from cofpv_hub.engine.speech_cues import COMPARED, FLOOR_DB, FLUX_DB, LEVEL_DB, VOCAL

# What is expected before anything is heard, each in dB: (level, flux).
FIRST_CONTRAST, CONTRAST_DOUBT = np.array([9.0, 1.5]), np.array([8.0, 1.5])
OFFSET_DOUBT = np.array([4.0, 0.4])  # the noise floors give the level's offsets, and the flux has hardly any
SEAT_DOUBT = np.array([1.0, 0.3])  # how far one pair departs from the common contrast
FIRST_SPREAD, LEAST_SPREAD = np.array([3.0, 1.2]), np.array([0.6, 0.5])  # of a difference between two microphones
FIRST_EXAMPLES = 3  # what those expectations are worth

VOCAL_SHARE = 0.15  # of an example's steps, in the microphone of whoever spoke it
OUTSIDER_COST = 1.0  # in nats an example: most talk is the wearers'
NEIGHBOURS = np.array([0.25, 0.5, 1, 0.5, 0.25])  # turns are longer than examples
ROUNDS = 3
PLAIN_CONTRAST = np.array([5.0, 0.8])  # dB: no voice from outside the group favours one microphone so much
FAINT_SHARE, FAINT_CONTRAST = 0.4, np.array([5.0, 1.1])
CLEAR_SPREADS, CLEAR_EXAMPLES = 2.0, 6  # a smaller contrast needs two voices that differ by this, each heard so often
MEDIAN_TO_SPREAD = 1.48
USUAL_QUANTILE = 0.7


@dataclass(frozen=True)
class Contrast:
    """How the microphones differ, in dB."""

    expected: Array  # [cue, speaker, microphone]: less the speaker's own. The last speaker is outside the group
    spread: Array  # [cue, speaker, microphone]
    usual_db: Array  # each wearer's level while they speak; NaN if they never did
    outside_talk: float = 0.0  # the share of the examples that no wearer spoke
    learned: bool = False  # False while the examples show no contrast, and these are first expectations


def first_contrast(floors_db: Array) -> Contrast:
    offsets = _first_offsets(floors_db)
    expected = _expected(offsets, FIRST_CONTRAST)
    spread = np.ones_like(expected) * FIRST_SPREAD[:, None, None]
    return Contrast(expected, spread, np.full(len(floors_db), np.nan))


def learn(examples: Array) -> tuple[Contrast, Array]:
    """From [example, wearer, cue]: the contrast, and who spoke each example."""
    wearers, floors_db = examples.shape[1], _medians(examples[..., FLOOR_DB])
    cues, may_speak = examples[..., :COMPARED].transpose(2, 0, 1).copy(), examples[..., VOCAL] > VOCAL_SHARE
    first = first_contrast(floors_db)
    # The flux is right whatever the gains. So is the level less its own mean, as soon as two people have spoken.
    living = ~np.isnan(cues[LEVEL_DB])
    relative_db = np.nan_to_num(cues[LEVEL_DB] - _medians(cues[LEVEL_DB].T)[:, None])
    relative_db -= relative_db.sum(0) / np.maximum(living.sum(0), 1)
    starts = [_labels(-np.nan_to_num(cue), may_speak) for cue in (cues[FLUX_DB], relative_db)]
    starts.append(_labels(_costs(cues, first.expected, FIRST_SPREAD), may_speak))
    fits = [_refine(cues, may_speak, _first_offsets(floors_db), labels) for labels in starts]
    fit = min(fits, key=lambda fit: fit.cost)
    levels_db = (cues[LEVEL_DB, fit.labels == wearer, wearer] for wearer in range(wearers))
    usual_db = np.array([np.sort(own)[int(USUAL_QUANTILE * len(own))] if len(own) else np.nan for own in levels_db])
    if not fit.shows_contrast():
        # What was heard so far is nobody's, and a voice that differs from it plainly will be a wearer's.
        offsets = np.nan_to_num([_medians(cue - _medians(cue.T)[:, None]) for cue in cues])
        expected = _expected(offsets, FIRST_CONTRAST) if len(examples) >= CLEAR_EXAMPLES else first.expected
        return Contrast(expected, first.spread, usual_db), fit.labels
    return Contrast(fit.expected, fit.spread, usual_db, float(np.mean(fit.labels == wearers)), True), fit.labels


@dataclass(frozen=True)
class _Fit:
    labels: Array
    expected: Array
    spread: Array
    contrast: Array
    counts: Array  # [speaker, microphone]
    cost: float  # in nats

    def shows_contrast(self) -> bool:
        pairs, spread = self.expected[:, :-1], self.spread[:, :-1]
        spreads_apart = -(pairs + pairs.swapaxes(1, 2)) / np.maximum(spread, spread.swapaxes(1, 2))
        both_heard = np.minimum(self.counts, self.counts.T) >= CLEAR_EXAMPLES
        plain = self.counts.any() and (self.contrast > PLAIN_CONTRAST).any()
        return bool(plain or (spreads_apart[:, both_heard] > CLEAR_SPREADS).any())


def _refine(cues: Array, may_speak: Array, first_offsets: Array, labels: Array) -> _Fit:
    for _ in range(ROUNDS):
        medians, deviations, counts = _differences(cues, labels)
        offsets, contrast, cost = _offsets_and_contrast(medians, counts, first_offsets)
        if (outside := _outsiders(medians, counts, offsets)).any():
            counts[outside], labels = 0, np.where(np.append(outside, True)[labels], len(counts), labels)
            offsets, contrast, cost = _offsets_and_contrast(medians, counts, first_offsets)
        expected = _expected(offsets, contrast)
        expected[:, :-1] += counts / (counts + 1) * (medians - expected[:, :-1])
        variances = (MEDIAN_TO_SPREAD * deviations) ** 2 * np.maximum(counts - 1, 0)
        pooled = (variances.sum((1, 2)) + FIRST_EXAMPLES * FIRST_SPREAD**2) / (counts.sum() + FIRST_EXAMPLES)
        spread = np.sqrt(np.maximum(pooled, LEAST_SPREAD**2))
        costs, before = _costs(cues, expected, spread), labels
        labels = _labels(costs, may_speak)
        if (labels == before).all():
            break
    spreads = np.ones_like(expected) * spread[:, None, None]
    weight = counts + 4 * FIRST_EXAMPLES
    spreads[:, :-1] = np.sqrt((variances + 4 * FIRST_EXAMPLES * spreads[:, :-1] ** 2) / weight)
    spreads = np.maximum(spreads, LEAST_SPREAD[:, None, None])
    cost += costs[np.arange(len(labels)), labels].sum() + np.count_nonzero(np.diff(labels))
    cost -= OUTSIDER_COST * np.count_nonzero(labels == len(counts)) / 2
    return _Fit(labels, expected, spreads, contrast, counts, cost)


def _outsiders(medians: Array, counts: Array, offsets: Array) -> Array:
    """The wearers whose supposed voice has far less contrast than another's: it is from outside the group."""
    heard, weights = counts.max(1) >= FIRST_EXAMPLES, counts / np.maximum(counts.sum(1, keepdims=True), 1)
    level_db = ((offsets[LEVEL_DB] - offsets[LEVEL_DB, :, None] - medians[LEVEL_DB]) * weights).sum(1)
    flux_db = -(medians[FLUX_DB] * weights).sum(1)
    for cue, own_db in ((FLUX_DB, flux_db), (LEVEL_DB, level_db)):
        if (best_db := own_db[heard].max(initial=0)) > FIRST_CONTRAST[cue]:
            faint = own_db < min(FAINT_SHARE * best_db, FAINT_CONTRAST[cue])
            return np.asarray(faint & (level_db < FIRST_CONTRAST[LEVEL_DB]) & counts.any(1))
    return np.zeros(len(counts), bool)


def _first_offsets(floors_db: Array) -> Array:
    relative_db = np.nan_to_num(floors_db - _medians(floors_db[:, None]))
    most_db = 3 * OFFSET_DOUBT[LEVEL_DB]  # a noise gate makes nonsense of a floor
    return np.array([relative_db.clip(-most_db, most_db), np.zeros(len(floors_db))], float)


def _expected(offsets: Array, contrast: Array) -> Array:
    others = 1 - np.eye(offsets.shape[1])
    wearers = offsets[:, None] - offsets[:, :, None] - contrast[:, None, None] * others
    return np.concatenate([wearers, offsets[:, None]], axis=1)


def _offsets_and_contrast(medians: Array, counts: Array, first_offsets: Array) -> tuple[Array, Array, float]:
    """By least squares, with the first expectations as priors. The last is what the solution costs, in nats."""
    wearers, (speakers, microphones), trust = len(counts), counts.nonzero(), counts / (counts + FIRST_EXAMPLES)
    unknowns = np.eye(wearers + 1)
    design = np.concatenate([unknowns[microphones] - unknowns[speakers] - unknowns[-1], unknowns])
    solutions, cost = np.empty((COMPARED, wearers + 1)), 0.0
    for cue in range(COMPARED):
        priors = np.append(np.full(wearers, OFFSET_DOUBT[cue]), CONTRAST_DOUBT[cue]) ** -2.0
        weights = np.concatenate([trust[speakers, microphones] / SEAT_DOUBT[cue] ** 2, priors])
        wanted = np.concatenate([medians[cue, speakers, microphones], first_offsets[cue], FIRST_CONTRAST[cue, None]])
        solutions[cue] = np.linalg.solve(design.T * weights @ design, design.T * weights @ wanted)
        cost += np.log1p(weights * (design @ solutions[cue] - wanted) ** 2 / 2).sum()
    return solutions[:, :-1], solutions[:, -1], cost


@compiled
def _medians(values: Array) -> Array:
    """Of each column, without its NaNs."""
    return np.array([np.nanmedian(values[:, column].astype(np.float64)) for column in range(values.shape[1])])


@compiled
def _differences(cues: Array, labels: Array) -> tuple[Array, Array, Array]:
    """Of each microphone less the speaker's own: the medians, the median deviations from them, and the counts."""
    wearers = cues.shape[2]
    medians, deviations = np.zeros((COMPARED, wearers, wearers)), np.zeros((COMPARED, wearers, wearers))
    counts, values = np.zeros((wearers, wearers)), np.empty(len(labels))
    for cue, speaker, microphone in np.ndindex(medians.shape):
        count = 0
        for example in range(len(labels) * (microphone != speaker)):
            if labels[example] == speaker:
                values[count] = cues[cue, example, microphone] - cues[cue, example, speaker]
                count += not np.isnan(values[count])
        if count:
            counts[speaker, microphone] = count
            medians[cue, speaker, microphone] = median = np.median(values[:count])
            deviations[cue, speaker, microphone] = np.median(np.abs(values[:count] - median))
    return medians, deviations, counts


@compiled
def _costs(cues: Array, expected: Array, spread: Array) -> Array:
    """[example, speaker], in nats. The tails are Student's, as a second voice or a breath may be in any microphone."""
    costs = np.zeros((cues.shape[1], expected.shape[1]))
    for cue, example, speaker in np.ndindex((COMPARED, costs.shape[0], costs.shape[1])):
        total = squares = living = 0.0
        for microphone in range(cues.shape[2]):
            miss = cues[cue, example, microphone] - expected[cue, speaker, microphone]
            if not np.isnan(miss):
                total, squares, living = total + miss, squares + miss**2, living + 1
        chi_square = 2 * (squares - total**2 / living) / spread[cue] ** 2
        costs[example, speaker] += (living + 3) / 2 * np.log1p(chi_square / 4) + (living - 1) * np.log(spread[cue])
    costs[:, -1] += OUTSIDER_COST
    return costs


@compiled
def _labels(costs: Array, may_speak: Array) -> Array:
    """The cheapest speaker of each example and its neighbours."""
    labels, reach = np.zeros(len(costs), np.int64), len(NEIGHBOURS) // 2
    for example in range(len(costs)):
        least = np.inf
        for speaker in range(costs.shape[1]):
            if speaker == may_speak.shape[1] or may_speak[example, speaker]:
                cost = 0.0
                for other in range(max(example - reach, 0), min(example + reach + 1, len(costs))):
                    cost += NEIGHBOURS[other - example + reach] * costs[other, speaker]
                if cost < least:
                    labels[example], least = speaker, cost
    return labels
