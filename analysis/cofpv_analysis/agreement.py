"""Frame-by-frame agreement of a result with coders' labels (Kumano et al., V-A4)."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cofpv_analysis.frames import Flags, Frames, first_frame
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.labels import Labels
from cofpv_protocol.messages import SECOND_NS

THRESHOLDS_DEG = np.arange(1, 61) / 2

Codes = NDArray[np.int8]
Counts = NDArray[np.intp]  # the coders' answers down, ours across


@dataclass(frozen=True)
class Agreement:
    """Over the frames that have a label. Where we say `unknown`, that counts as a miss."""

    frames: Frames
    labels: Labels
    gaps_away: bool = False  # for coders who marked only the looks at somebody
    fixations_only: bool = False

    @cached_property
    def coded(self) -> Codes:
        frames, result = self.frames, self.frames.result
        coded = np.full_like(frames.gazee, frames.unknown)
        if self.gaps_away:
            coded[[result.wearers.index(who) for who in {span.who for span in self.labels.spans}]] = frames.away
        for span in (*self.labels.doubtful, *self.labels.spans):
            start, end = first_frame(np.array([span.start_ns, span.end_ns]) / SECOND_NS)
            coded[result.wearers.index(span.who), start:end] = result.gazees.index(span.target)
        return coded

    @cached_property
    def compared(self) -> Flags:
        compared: Flags = (self.coded != self.frames.unknown) & self.frames.recorded
        if self.fixations_only:
            compared &= self.frames.column("fixating", False)
        if not compared.any():
            reason = " First left out: {}: {}.".format(*self.labels.left_out[0]) if self.labels.left_out else ""
            raise CofpvError(
                f"no label falls on a frame of the result, which lasts {self.frames.result.summary.duration_s:.1f} s. "
                f"Check the labels' unit of time, --offset and --value.{reason}"
            )
        return compared

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """Frames, with the coders' gazee down and ours across."""
        names = self.frames.result.gazees
        counts = pd.DataFrame(self._count(self.frames.gazee, self.compared), pd.Index(names, name="coders"), names)
        used = counts.sum(axis=0) + counts.sum(axis=1) > 0
        return counts.loc[used, used].drop(names[self.frames.unknown], errors="ignore")

    @cached_property
    def classes(self) -> pd.DataFrame:
        counts = self._count(self.frames.gazee, self.compared)
        table = pd.DataFrame({"gazee": self.frames.result.gazees, "frames": counts.sum(axis=1), **_per_class(counts)})
        return table[table.gazee.isin(self.confusion.index)]

    @cached_property
    def overall(self) -> pd.DataFrame:
        """Precision, recall and F are means over the people and targets that the coders name, as in the paper."""
        frames = self.frames
        subsets = [("gazee", "", self.compared), ("gazee, where known", "", self.compared & frames.known)]
        for index, wearer in enumerate(frames.result.wearers):
            subsets.append(("gazee", wearer, self.compared & (np.arange(len(self.compared)) == index)[:, None]))
        rows = [
            {"measure": measure, "wearer": wearer, **self._gazee_scores(frames.gazee, chosen)}
            for measure, wearer, chosen in subsets
            if chosen.any()
        ]
        if (mutual := self._mutual_counts()).any():
            rows.insert(2, {"measure": "mutual gaze", "wearer": "", **_scores(mutual, np.array([False, True]))})
        return pd.DataFrame(rows)

    @cached_property
    def sweep(self) -> pd.DataFrame:
        """The scores if the gazee were whoever is nearest within a fixed angle (the paper's Fig. 9)."""
        frames = self.frames
        nearest, angle_deg = frames.column("nearest", frames.unknown), frames.column("nearest_deg")
        # A blink holds the frame before it, as the gazee does.
        marks = np.isfinite(angle_deg) | ~frames.known
        held = np.maximum.accumulate(np.where(marks, np.arange(frames.count), 0), axis=1)
        nearest, angle_deg = np.take_along_axis(nearest, held, 1), np.take_along_axis(angle_deg, held, 1)
        measured, rows = np.isfinite(angle_deg) & frames.known, []
        for threshold_deg in THRESHOLDS_DEG:
            said = np.where(measured, np.where(angle_deg <= threshold_deg, nearest, frames.away), frames.gazee)
            rows.append({"threshold_deg": threshold_deg, **self._gazee_scores(said, self.compared)})
        return pd.DataFrame(rows)

    def _count(self, said: Codes, chosen: Flags) -> Counts:
        counts: Counts = self._count_by_wearer(said, chosen).sum(axis=0)
        return counts

    def _count_by_wearer(self, said: Codes, chosen: Flags) -> Counts:
        size = len(self.frames.result.gazees)
        cells = (
            coded[on].astype(np.intp) * size + ours[on]
            for coded, ours, on in zip(self.coded, said, chosen, strict=True)
        )
        return np.array([np.bincount(each, minlength=size**2).reshape(size, size) for each in cells])

    def _gazee_scores(self, said: Codes, chosen: Flags) -> dict[str, float]:
        counts = self._count_by_wearer(said, chosen)
        return _scores(counts, (counts.sum(axis=(0, 2)) > 0) & (np.arange(counts.shape[1]) < self.frames.away))

    def _mutual_counts(self) -> Counts:
        """By pair."""
        counts = []
        for one, other in combinations(range(len(self.coded)), 2):
            coded, said = ((gazee[one] == other) & (gazee[other] == one) for gazee in (self.coded, self.frames.gazee))
            counts.append(np.bincount((2 * coded + said)[self.compared[one] & self.compared[other]], minlength=4))
        return np.array(counts, np.intp).reshape(-1, 2, 2)


def _per_class(counts: Counts) -> dict[str, NDArray[np.float64]]:
    hits, coded, said = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    return {"precision": hits / said.clip(1), "recall": hits / coded.clip(1), "f": 2 * hits / (coded + said).clip(1)}


def _scores(groups: Counts, averaged: Flags) -> dict[str, float]:
    """From the counts of each wearer, or each pair.

    Chance is worked out within each. Pooled, it would credit agreement on whose gaze it is: nobody looks at themselves.
    """
    counts, total = groups.sum(axis=0), groups.sum()
    by_chance = (groups.sum(axis=2) * groups.sum(axis=1)).sum(axis=1) / groups.sum(axis=(1, 2)).clip(1)
    accuracy, chance = counts.trace() / total, by_chance.sum() / total
    averaged = averaged & (counts.sum(axis=0) + counts.sum(axis=1) > 0)
    return {
        "frames": total,
        "accuracy": accuracy,
        "kappa": (accuracy - chance) / (1 - chance) if chance < 1 else np.nan,
        **{name: scores[averaged].mean() if averaged.any() else np.nan for name, scores in _per_class(counts).items()},
    }
