"""The session from left to right: gazees, speech, phases, markers and pauses."""

import numpy as np
from numpy.typing import NDArray

from cofpv_analysis.frames import FRAME_HZ, Frames, runs
from cofpv_analysis.report.charts import ROLE_COLOURS, name_room
from cofpv_analysis.report.drawing import MUTED, WIDTH, Drawing, Scale, x_axis
from cofpv_analysis.style import INK

MOST_STEPS = 1800  # two to a pixel
MINUTES_FROM_S = 600
MOST_MARKS = 1000  # of phases and of markers: one to a pixel
ROW = 34
UNHEARD = ROLE_COLOURS["unheard"]


def timeline_figure(frames: Frames, colours: dict[str, str]) -> str:
    drawing, result = Drawing("Timeline"), frames.result
    people = [result.ids[person] for person in frames.people]
    duration_s = frames.count / FRAME_HZ
    x = Scale(0, duration_s, name_room(people), WIDTH - 14)
    phases, markers = (frames.events(kind).dropna(subset="text") for kind in ("phase", "marker"))
    phases, markers = (events.iloc[:: len(events) // MOST_MARKS + 1] for events in (phases, markers))
    top = 4 + 24 * (len(phases) > 0) + 12 * (len(markers) > 0)
    bottom = top + ROW * len(people)

    for name, start_s, end_s in zip(phases.text, phases.start_s, phases.end_s, strict=True):
        width = x(end_s) - x(start_s)
        drawing.box(x(start_s), 2, width, 20, "#e8eef5", name[:200], stroke="#fff")
        drawing.text(x(start_s) + 5, 12, name if width > 24 else "", room=width - 8)
    unheard = ~frames.heard & frames.recorded
    for row, person in enumerate(frames.people):
        y = top + row * ROW
        drawing.text(x.start - 8, y + 12, people[row], "end", x.start - 12)
        if person < len(frames.gazee):
            _band(drawing, x, y, 19, frames.gazee[person], [colours[gazee] for gazee in result.gazees])
            drawing.box(x.start, y, x.end - x.start, 19, "none", stroke="#c5cbd3", stroke_width="0.5")
        _band(
            drawing,
            x,
            y + 21,
            4,
            np.where(unheard[person], 2, frames.speaking[person]).astype(np.int8),
            ["none", INK, UNHEARD],
        )
    pauses = frames.events("pause")
    for start_s, end_s in zip(pauses.start_s, pauses.end_s, strict=True):
        drawing.box(x(start_s), top, x(end_s) - x(start_s), bottom - top - 6, "#f3ecd9", "recording paused")
    for text, time_s in zip(markers.text, markers.start_s, strict=True):
        drawing.add("path", tip=f"{time_s:.1f} s: {text:.200}", d=f"M{x(time_s):.1f} {top - 2}l-4-8h8z")

    unit, unit_s = ("minutes", 60) if duration_s >= MINUTES_FROM_S else ("seconds", 1)
    x_axis(drawing, Scale(0, duration_s / unit_s, x.start, x.end), bottom, unit, 12)
    legend = colours | {"speaks ": INK} | ({"paused ": "#f3ecd9"} if len(pauses) else {})  # no id ends in a space
    legend |= {"speech unknown ": UNHEARD} if unheard[frames.people].any() else {}
    drawing.text(x.start - 8, bottom + 52, "at", "end", fill=MUTED)
    return drawing.svg(drawing.legend(x.start, bottom + 52, legend))


def _band(drawing: Drawing, x: Scale, y: float, height: float, codes: NDArray[np.int8], colours: list[str]) -> None:
    """A long session is drawn in steps, each in the colour that fills most of it."""
    steps = min(len(codes), MOST_STEPS)
    step = np.arange(len(codes)) * steps // len(codes)
    commonest = (
        np.bincount(step * len(colours) + codes, minlength=steps * len(colours)).reshape(steps, -1).argmax(axis=1)
    )
    paths: dict[int, list[str]] = {}
    for start, end, code in runs(commonest):
        paths.setdefault(code, []).append(f"M{start} 0H{end}")
    placed = f"translate({x.start:.1f} {y + height / 2}) scale({(x.end - x.start) / steps:.5f} 1)"
    for code, path in paths.items():
        drawing.add("path", d="".join(path), stroke=colours[code], stroke_width=height, transform=placed)
