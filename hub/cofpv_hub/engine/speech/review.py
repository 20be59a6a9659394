"""Judges a finished session again: by the contrast that was learned round each moment, and from both sides of it."""

from dataclasses import dataclass, field

import numpy as np

from cofpv_calib.arrays import Array
from cofpv_hub.engine.speech.contrast import Contrast
from cofpv_hub.engine.speech.evidence import from_both_sides
from cofpv_hub.engine.speech.spells import BREATH_STEPS, Change, Spells

BLOCK_STEPS, MARGIN_STEPS = 1500, 200  # a block is judged at a time, with a run-up from either side


@dataclass
class _Run:
    """Steps without a gap."""

    first: int
    end: int
    cues: list[Array] = field(default_factory=list)
    robot_speaks: list[bool] = field(default_factory=list)  # for each of those


class Review:
    def __init__(self, memory_steps: int) -> None:
        self.contrasts: list[tuple[int, Contrast]] = []  # each with the step at which it was learned
        self._memory_steps = memory_steps  # how far back a contrast's examples reach
        self._runs: list[_Run] = []

    def keep(self, first: int, cues: Array, robot_speaks: bool) -> None:
        if not self._runs or self._runs[-1].end != first:
            self._runs.append(_Run(first, first))
        run = self._runs[-1]
        run.end += len(cues)
        run.cues.append(cues)
        run.robot_speaks.append(robot_speaks)

    def changes(self, last_contrast: Contrast) -> list[Change]:
        contrasts = self.contrasts or [(0, last_contrast)]
        return [change for run in self._runs for change in self._judge(run, contrasts)]

    def _judge(self, run: _Run, contrasts: list[tuple[int, Contrast]]) -> list[Change]:
        silence = np.full((BREATH_STEPS + 1, *run.cues[0].shape[1:]), np.nan, np.float32)  # ends every spell
        pieces = [*run.cues, silence]
        cues, robot = np.concatenate(pieces), np.repeat([*run.robot_speaks, False], [len(each) for each in pieces])
        changes, spells = [], Spells(cues.shape[1], run.first)
        for start in range(0, len(cues), BLOCK_STEPS):
            centred = run.first + start + (BLOCK_STEPS + self._memory_steps) / 2
            _, contrast = contrasts[np.abs([step - centred for step, _ in contrasts]).argmin()]
            lead = min(start, MARGIN_STEPS)
            wide = slice(start - lead, start + BLOCK_STEPS + MARGIN_STEPS)
            evidence = from_both_sides(cues[wide], robot[wide], contrast)[lead : lead + BLOCK_STEPS]
            changes += spells.follow(run.first + start, cues[start : start + BLOCK_STEPS], evidence)
        return changes
