"""`cofpv lens` and `cofpv tag`: the printed things that a scene camera looks at."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from cofpv_calib.arrays import Array
    from cofpv_nodes.media import Video

app = typer.Typer()

MOST_PICTURES = 300  # are searched for the board, spread over the video
MOST_PICTURES_A_SECOND = 10
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the file if it exists.")]


@app.command()
def lens(
    video: Annotated[Path | None, typer.Argument(help="The scene camera's video of the printed board.")] = None,
    out: Annotated[Path | None, typer.Option(help="The calibration file to write: .yaml, .xml or .json.")] = None,
    board: Annotated[Path | None, typer.Option(help="Write the board to print: .png or .pdf.")] = None,
    model: Annotated[Literal["auto", "fisheye", "pinhole"], typer.Option(case_sensitive=False)] = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Calibrate a scene camera's lens from a video of a printed board."""
    from cofpv_protocol.errors import CofpvError

    if board and not video and not out:
        from cofpv_vision.printouts import write_board

        with _writing(board, overwrite):
            write_board(board)
        print(f"Wrote {board}. Print it at any size, and fix it to something flat.")
        return
    if board or not video or not out:
        raise CofpvError("give `--board board.png` to get the board to print, or `VIDEO --out lens.yaml` to calibrate.")

    from cofpv_nodes.media import open_video
    from cofpv_nodes.media.warping import warping
    from cofpv_vision.board import find_boards
    from cofpv_vision.lens_file import MODELS, SUFFIXES, lens_text
    from cofpv_vision.lens_fit import fit_lens

    if out.suffix.lower() not in SUFFIXES:
        raise CofpvError(f"{out.name}: give a name that ends in one of {', '.join(SUFFIXES)}.")
    with _writing(out, overwrite):
        footage = open_video(video, fps=30)  # only a bare stream takes this rate, and here any will do
        if settings := warping(footage):
            raise CofpvError(f"{video.name} was recorded with {settings} on, which no lens describes. Film it without.")
        models = [MODELS[name] for name in ("fisheye", "pinhole") if model in (name, "auto")]
        try:
            fit = fit_lens(*find_boards(_pictures(footage)), models)
        except CofpvError as error:
            raise CofpvError(f"{video.name}: {error}") from error
        out.write_text(lens_text(fit.lens, out.suffix, fit.error_px), encoding="utf-8")
    kind = "Pinhole" if fit.lens.model == "pinhole" else "Fisheye"
    print(f"{kind} lens, {fit.fov_deg:.1f}° across {fit.lens.width_px} × {fit.lens.height_px} pixels.")
    print(f"{fit.views} views of the board cover {fit.covered.mean():.0%} of the picture.")
    print(f"Corners fit to {fit.error_px:.2f} px; directions at the edges are good to about {fit.doubt_deg:.2f}°.")
    print(f'Wrote {out}. Put it beside session.toml, and set scene_lens = "{out.name}".')


@app.command()
def tag(
    number: Annotated[int, typer.Argument(min=0, max=49, help="The target's `tag` in the session file.")],
    out: Annotated[Path, typer.Option(help="The file to print: .png or .pdf.")],
    size_m: Annotated[
        float | None, typer.Option(help="The black square's side, if not the default tag_size_m.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write an ArUco tag to print and fix to a robot, a screen or an object."""
    from cofpv_protocol.errors import CofpvError
    from cofpv_protocol.messages.setup import TargetSetup
    from cofpv_vision.printouts import write_tag

    side_m = TargetSetup.tag_size_m if size_m is None else size_m
    if not 0.01 <= side_m <= 2:
        raise CofpvError(f"--size-m is in metres, from 0.01 to 2, not {side_m:g}.")
    with _writing(out, overwrite):
        write_tag(out, number, side_m)
    print(
        f"Wrote {out}. Print it at 100%, check that the black square is {side_m * 100:g} cm wide, and keep its margin."
    )


@contextmanager
def _writing(path: Path, overwrite: bool) -> Iterator[None]:
    from cofpv_protocol.errors import CofpvError

    try:
        if path.exists() and not overwrite:
            raise CofpvError(f"{path} exists. Give another name, or --overwrite.")
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise CofpvError(f"{error.filename or path}: {error.strerror}.") from error


def _pictures(video: "Video") -> Iterator["Array"]:
    from rich.console import Console
    from rich.progress import Progress

    from cofpv_vision.picture import Picture

    period_s, due_s = max(video.duration_s / MOST_PICTURES, 1 / MOST_PICTURES_A_SECOND), 0.0
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Finding the board", total=video.duration_s)
        for time_ns, frame in video.frames():
            if (time_s := time_ns / 1e9) >= due_s:
                due_s = time_s + 0.99 * period_s
                progress.update(task, completed=time_s)
                yield Picture.from_frame(frame, video.quarter_turns).luma
