"""From a result to a paper: the report, a video, exports, agreement with coders, and consent."""

import math
from contextlib import nullcontext
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()

ResultFolder = Annotated[Path, typer.Argument(metavar="RESULT", help="The folder that `cofpv analyze` wrote.")]
MovedSession = Annotated[Path | None, typer.Option(help="The session with the videos, if it has moved.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists.")]
Tiers = Annotated[list[str] | None, typer.Option(metavar="NAME=WEARER", help="Whose gaze a tier of labels is.")]
Values = Annotated[
    list[str] | None, typer.Option(metavar="LABEL=GAZEE", help="What a label, or WEARER:LABEL, stands for.")
]
Offset = Annotated[float, typer.Option(help="The session time of the labels' time 0, in seconds.")]


class Format(StrEnum):
    ELAN = "elan"
    RTTM = "rttm"
    BIDS = "bids"


@app.command()
def report(folder: ResultFolder) -> None:
    """Write a result's HTML report again, with its figures and tables."""
    from cofpv_analysis.report import write_report

    print(write_report(folder))


@app.command()
def render(
    folder: ResultFolder,
    out: Annotated[Path | None, typer.Option(help="The MP4 file.", show_default="in RESULT")] = None,
    start: Annotated[float, typer.Option(help="Session time to start at, in seconds.")] = 0,
    end: Annotated[float, typer.Option(help="Session time to end at.", show_default="the end")] = math.inf,
    width: Annotated[int, typer.Option(min=640, max=3840, help="Of the whole grid, in pixels.")] = 1280,
    session: MovedSession = None,
    overwrite: Overwrite = False,
) -> None:
    """Make one video of all scene cameras, with names, gaze points and sound."""
    from rich.console import Console
    from rich.progress import Progress

    from cofpv_analysis import render
    from cofpv_analysis.footage import find_session
    from cofpv_analysis.frames import Frames
    from cofpv_analysis.result import RENDERED, open_result
    from cofpv_protocol.output_folder import drafted

    result = open_result(folder)
    # Only a whole video has the name that the ELAN export links.
    out = out or folder / (RENDERED if (start, end) == (0, math.inf) else f"scenes_from_{start:g}s.mp4")
    with drafted(out, overwrite, folder) as draft, Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Rendering", total=1)
        source = find_session(result, session)
        render.render(
            Frames(result), source, draft, start, end, width, lambda done: progress.update(task, completed=done)
        )
    print(out)


@app.command()
def export(
    folder: ResultFolder,
    to: Annotated[Format, typer.Argument(metavar="elan|rttm|bids", case_sensitive=False)],
    out: Annotated[
        Path | None, typer.Option(help="A file, or for BIDS a new folder.", show_default="in RESULT")
    ] = None,
    session: MovedSession = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a result as an ELAN document, as RTTM speaker turns, or as a BIDS data set."""
    from cofpv_analysis.exports import bids, elan, rttm
    from cofpv_analysis.frames import Frames
    from cofpv_analysis.result import open_result
    from cofpv_protocol.account.fitness import WHOLE
    from cofpv_protocol.output_folder import drafted

    frames, notes = Frames(open_result(folder)), list[str]()
    out = out or folder / {Format.ELAN: "session.eaf", Format.RTTM: "session.rttm", Format.BIDS: "bids"}[to]
    with drafted(out, overwrite, folder) as draft:
        if to is Format.ELAN:
            media, notes = elan.find_media(frames.result, session)
            elan.write_elan(frames, draft, media, out.parent)
        else:
            (rttm.write_rttm if to is Format.RTTM else bids.write_bids)(frames, draft)
    notes += [
        f"Whether {wearer.id} speaks is known for only {wearer.speech_known:.0%} of the time. The rest is not silence."
        for wearer in frames.result.account.wearers
        if wearer.speech_known < WHOLE
    ]
    print(*notes, out, sep="\n")


@app.command()
def evaluate(
    folder: ResultFolder,
    labels: Annotated[Path, typer.Argument(help="The coders' ELAN document or table.")],
    tier: Tiers = None,
    value: Values = None,
    offset: Offset = 0,
    gaps_away: Annotated[bool, typer.Option("--gaps-away", help="Count time with no label as away.")] = False,
    fixations: Annotated[bool, typer.Option("--fixations", help="Compare only during fixations.")] = False,
    out: Annotated[Path | None, typer.Option(help="A new folder for the tables and the sweep's figure.")] = None,
    with_corrections: Annotated[
        bool, typer.Option("--with-corrections", help="Score the result as it is, with its corrections.")
    ] = False,
) -> None:
    """Compare a result with coders' labels: confusion matrix, precision, recall, F, kappa and the best threshold."""
    from cofpv.uncorrected import without_corrections
    from cofpv_analysis import evaluation
    from cofpv_analysis.agreement import Agreement
    from cofpv_analysis.frames import Frames
    from cofpv_analysis.result import open_result
    from cofpv_protocol.labels import LabelMap, read_spans
    from cofpv_protocol.output_folder import drafted

    result = open_result(folder)
    label_map = LabelMap.from_options(tier or (), value or (), offset)
    spans = read_spans(labels, result.summary.setup, label_map, duration_s=result.summary.duration_s)
    if count := result.account.corrections:
        print(
            f"The result's {count} correction{'s are' if count > 1 else ' is'} scored as the method's own.\n"
            if with_corrections
            else f"Scored without the result's {count} correction{'s' * (count > 1)}; --with-corrections keeps them.\n"
        )
    with nullcontext(result) if with_corrections else without_corrections(result) as scored:
        agreement = Agreement(Frames(scored), spans, gaps_away, fixations)
        print(evaluation.describe(agreement))
        if out:
            with drafted(out, overwrite=False, made_from=folder) as draft:
                evaluation.save(agreement, draft)


@app.command()
def redact(
    recording: Annotated[Path, typer.Argument(help="A session.mcap, or the result folder that holds it.")],
    out: Annotated[Path, typer.Option(help="The copy: a new .mcap file.")],
    person: Annotated[list[str] | None, typer.Option(metavar="ID", help="A wearer to remove.")] = None,
    span: Annotated[
        list[str] | None, typer.Option(metavar="START-END", help="Time to remove, as 90-120, 1:30-2:00 or 90- .")
    ] = None,
) -> None:
    """Copy a recording without a person, or without a span of time. Both options can be repeated."""
    from cofpv_analysis import consent
    from cofpv_protocol.errors import CofpvError
    from cofpv_protocol.output_folder import drafted
    from cofpv_protocol.result_folder import RECORDING

    if out.suffix.lower() != ".mcap" or out.exists():
        raise CofpvError(f"{out} will not do for the copy. Give --out a new file whose name ends in .mcap.")
    source = recording / RECORDING if recording.is_dir() else recording
    with drafted(out, overwrite=False) as draft:
        consent.redact(source, draft, person or (), [consent.parse_span(written) for written in span or ()])
    print(f"{out}\nThe original, its tables, its report and the videos are unchanged, and still hold what was removed.")
