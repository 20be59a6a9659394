"""What `cofpv evaluate` prints and saves."""

from collections import Counter
from pathlib import Path

import pandas as pd

from cofpv_analysis.agreement import THRESHOLDS_DEG, Agreement
from cofpv_analysis.report.drawing import Drawing, Scale, axes
from cofpv_analysis.statistics import write_table
from cofpv_analysis.style import INK, WEARER_COLOURS
from cofpv_protocol.messages import SECOND_NS

MOST_REASONS = 10


def describe(agreement: Agreement) -> str:
    labels, sweep = agreement.labels, agreement.sweep
    best = sweep.sort_values("kappa", ascending=False, kind="stable").iloc[0]
    reasons = Counter(reason for _, reason in labels.left_out)
    end_ns = agreement.frames.result.summary.duration_s * SECOND_NS
    reasons += {"it starts after the session's end": sum(span.start_ns >= end_ns for span in labels.spans)}
    lines = [
        f"Left out {count} label{'s' * (count > 1)}: {reason}." for reason, count in reasons.most_common(MOST_REASONS)
    ]
    lines += labels.notes
    if labels.other_tiers:
        lines.append(f"Not read, being no wearer's gaze: {', '.join(labels.other_tiers):.300}")
    confusion = agreement.confusion.rename_axis(None).to_string()
    parts = [
        f"Frames, with the coders' gazee down and cofpv's across:\n{confusion}",
        *(
            table.to_string(index=False, float_format="{:.3f}".format, na_rep="-")
            for table in (agreement.classes, agreement.overall)
        ),
        f"The best fixed threshold is {best.threshold_deg:g}°, with kappa {best.kappa:.3f} and F {best.f:.3f}.",
        "\n".join(lines),
    ]
    return "\n\n".join(filter(None, parts))


def save(agreement: Agreement, folder: Path) -> None:
    confusion = agreement.confusion.rename_axis(columns="cofpv").T.unstack()
    tables = {
        "confusion": pd.DataFrame({"frames": confusion}).reset_index(),
        "classes": agreement.classes,
        "agreement": agreement.overall,
        "sweep": agreement.sweep,
        "left_out": pd.DataFrame(
            [(str(label), why) for label, why in agreement.labels.left_out], columns=["label", "reason"]
        ),
    }
    folder.mkdir()
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    (folder / "sweep.svg").write_text(_sweep_figure(agreement), encoding="utf-8")


def _sweep_figure(agreement: Agreement) -> str:
    drawing, sweep = Drawing("Agreement against the gazee threshold"), agreement.sweep
    x, y = Scale(0, THRESHOLDS_DEG[-1], 44, 620), Scale(0, 1, 270, 12)
    axes(drawing, x, y, "fixed gazee threshold, in degrees", "", ticks=6)
    colours = dict(zip(("accuracy", "f", "kappa"), WEARER_COLOURS, strict=False))
    for score, colour in colours.items():
        drawing.line(zip(map(x, sweep.threshold_deg), map(y, sweep[score].clip(0)), strict=True), colour, 2.2)
        achieved = y(agreement.overall[score].clip(0).iloc[0])
        drawing.line([(x.start, achieved), (x.end, achieved)], colour, stroke_dasharray="4 3")
    drawing.legend(44, 322, {score.capitalize(): colour for score, colour in colours.items()})
    drawing.text(x.end, 322, "dashed: the result as it is", "end", fill=INK)
    return drawing.svg(336, 640)
