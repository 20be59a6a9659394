"""The report: one HTML file that needs nothing else, and beside it each figure as SVG and its numbers as CSV."""

from datetime import UTC, datetime
from pathlib import Path

import jinja2
import pandas as pd

from cofpv_analysis import statistics
from cofpv_analysis.frames import WHOLE_SESSION, Frames
from cofpv_analysis.heat_maps import PEOPLE, heat_maps
from cofpv_analysis.report import charts
from cofpv_analysis.report.calibration_figure import calibration_figure
from cofpv_analysis.report.heat_figure import heat_figure
from cofpv_analysis.report.methods import methods_paragraph
from cofpv_analysis.report.timeline_figure import timeline_figure
from cofpv_analysis.result import open_result
from cofpv_analysis.style import colours, printable
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.output_folder import new_report
from cofpv_protocol.result_folder import REPORT, REPORT_FIGURES

MOST_PHASES = 12  # drawn one by one, which keeps the page small; the tables have them all
MOST_ROWS = 200  # of a list on the page


def write_report(folder: Path) -> Path:
    """Write the report of a result folder, in place of any that is there, and return the page's path."""
    with new_report(folder) as draft:
        _write(Frames(open_result(folder)), draft)
    return folder / REPORT


def _write(frames: Frames, draft: Path) -> None:
    result, summary = frames.result, frames.result.account
    tables = {
        "gaze_shares": statistics.gaze_shares(frames),
        "mutual_gaze": statistics.mutual_gaze(frames),
        "role_shares": statistics.role_shares(frames),
        "turn_gaze": statistics.turn_gaze(frames),
        "heat_maps": heat_maps(frames),
        "timeline": statistics.timeline(frames),
        "calibration": result.looks,
        "quality": statistics.quality(frames),
    }
    phases = {
        f"_phase{number}" if number else "": name for number, name in enumerate(list(frames.phases)[: MOST_PHASES + 1])
    }
    robots = {f"_robot{number}": target for number, target in enumerate(result.robots, 1)}
    figures = {
        "turn_gaze": charts.turn_gaze(tables["turn_gaze"]),
        "timeline": timeline_figure(frames, colours(result)),
        "calibration": calibration_figure(result.looks, result.wearers),
    }
    for ending, phase in phases.items():
        shares, mutual, roles, cells = (
            table[table.phase == phase]
            for table in (tables[name] for name in ("gaze_shares", "mutual_gaze", "role_shares", "heat_maps"))
        )
        figures[f"gaze_shares{ending}"] = charts.gaze_shares(shares[shares.role == "any"], colours(result))
        figures[f"mutual_gaze{ending}"] = charts.mutual_gaze(mutual)
        figures[f"role_shares{ending}"] = charts.role_shares(roles)
        figures[f"heat_maps{ending}"] = heat_figure(cells[cells.around == PEOPLE], result.wearers)
        for robot_ending, robot in robots.items() if phase == WHOLE_SESSION else ():
            figures[f"heat_maps{robot_ending}"] = heat_figure(
                cells[cells.around == robot.id], result.wearers, robot.size_m
            )

    mutual, heard = tables["mutual_gaze"], frames.heard[frames.people].any(axis=1).sum()
    page = _template().render(
        title=result.name,
        summary=summary,
        result=result,
        figures=figures,
        phases=phases,
        phases_not_drawn=len(frames.phases) - len(phases),
        robots=robots,
        started=_started(summary.setup.started_unix_ns),
        methods=methods_paragraph(summary),
        turn_changes=len(statistics.turn_changes(frames)) if heard >= min(len(frames.people), 2) else None,
        mutual=mutual[mutual.phase == WHOLE_SESSION],
        quality=tables["quality"],
        markers=frames.events("marker").dropna(subset="text"),
        statistics=statistics,
        most_rows=MOST_ROWS,
    )
    (draft / REPORT_FIGURES).mkdir()
    for name, table in tables.items():
        statistics.write_table(table, draft / REPORT_FIGURES / f"{name}.csv")
    for name, figure in figures.items():
        (draft / REPORT_FIGURES / f"{name}.svg").write_text(figure, encoding="utf-8")
    (draft / REPORT).write_text(printable(page), encoding="utf-8")


def _started(unix_ns: int | None) -> str:
    return f"{datetime.fromtimestamp(unix_ns / SECOND_NS, UTC):%Y-%m-%d, %H:%M} UTC" if unix_ns else ""


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["number"] = lambda value, form, unit="": "–" if pd.isna(value) else f"{value:{form}}{unit}"
    environment.filters["clock"] = lambda time_s: "{}:{:02}".format(*divmod(round(time_s), 60))
    return environment.get_template("page.html")
