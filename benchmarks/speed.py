"""What `analyze` and `replay` cost, each beside its reference in the same run. Wants a quiet machine.

python -m benchmarks.speed [--only memory decoding cores recording fixed_camera start]
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av

from benchmarks.sessions import analysed, cofpv, print_table, session, timed
from cofpv import open_result
from cofpv_sim.scenario import Scenario
from tests.hub.engine.runs import Run

DECODE = """
import av, sys
for path in sys.argv[1:]:
    with av.open(path) as file:
        file.streams.video[0].thread_count = 1
        for frame in file.decode(video=0):
            pass
"""
FOUR = "talk4-104"
LONG_S = 600


def decoding(_):
    for name in ("slip-107", "rough-202"):
        out, cost = analysed(name)
        reference = timed(sys.executable, "-c", DECODE, *session(name).glob("*.mp4"))
        yield f"CPU of `analyze` over decoding, {name}", _ratio(cost["cpu_s"], reference["cpu_s"], "s")
        yield (
            f"Its wall time over the session's, {name}",
            _ratio(cost["wall_s"], open_result(out).summary.duration_s, "s"),
        )


def cores(scratch):
    one = cofpv("analyze", session(FOUR), "--out", scratch / "one", cores=1)
    yield f"Wall time on one core over two, {FOUR}", _ratio(one["wall_s"], analysed(FOUR)[1]["wall_s"], "s")
    decode = [sys.executable, "-c", DECODE, *session(FOUR).glob("A_*.mp4")]
    with ThreadPoolExecutor() as pool:
        alone_s, both_s = timed(*decode)["wall_s"], max(pool.map(lambda _: timed(*decode)["wall_s"], range(2)))
    yield "The same for decoding alone, the most that this machine gives", _ratio(2 * alone_s, both_s, "s")


def recording(scratch):
    long = Run(Scenario(people=4, seconds=LONG_S, seed=101)).record(scratch / "long.mcap")
    for title, source in ((FOUR, analysed(FOUR)[0] / "session.mcap"), ("four simulated people", long)):
        for command in ("replay", "analyze"):
            cost = cofpv(command, source, "--out", scratch / "again", "--overwrite")
            duration_s = open_result(scratch / "again").summary.duration_s
            yield f"Times real time, `{command}` of a recording, {title}", _ratio(duration_s, cost["wall_s"], "s")


def memory(scratch):
    """The same 15 s of video, once and ten times over."""
    peaks = []
    for times in (10, 1):
        (folder := scratch / f"times-{times}").mkdir()
        for video in session("short").glob("*.mp4"):
            _repeat(video, folder / video.name, 15, times)
        text = (session("short") / "session.toml").read_text()
        (folder / "session.toml").write_text(
            text.replace("scene_fov", "face_offset_s = 0\nscene_offset_s = 0\nscene_fov")
        )
        peaks.append(cofpv("analyze", folder, "--out", folder / "result")["mb"])
    yield "Peak memory of `analyze` at ten times the length", _ratio(*peaks, "MB")


def fixed_camera(scratch):
    cofpv("simulate", scratch / "talk", "--interview", "--seconds", 60, "--seed", 101)
    cost = cofpv("replay", scratch / "talk", "--out", scratch / "talk/result")
    yield "Cores for one fixed camera, 960 × 540 at 30 Hz, by `replay`", _ratio(cost["cpu_s"] / 2, 60, "s")


def start(_):
    python = min(timed(sys.executable, "-c", "")["wall_s"] for _ in range(3))
    yield "`cofpv --help` over a bare Python", _ratio(min(cofpv("--help")["wall_s"] for _ in range(3)), python, "s")


def _repeat(source, copy, seconds, times):
    with av.open(source) as original, av.open(copy, "w") as longer:
        streams = [longer.add_stream_from_template(stream) for stream in original.streams]
        for turn in range(times):
            with av.open(source) as again:
                for packet in again.demux():
                    if packet.pts is not None and 0 <= packet.pts * packet.time_base < seconds:
                        packet.pts = packet.dts = packet.pts + int(turn * seconds / packet.time_base)
                        packet.stream = streams[packet.stream.index]
                        longer.mux(packet)


def _ratio(value, reference, unit):
    return f"{value / reference:.2f}× ({value:.3g} {unit} ÷ {reference:.3g} {unit})"


if __name__ == "__main__":
    # Memory comes first, because a child's peak starts from the size of this process.
    parts = {part.__name__: part for part in (memory, decoding, cores, recording, fixed_camera, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for part in parser.parse_args().only for row in parts[part](Path(scratch)))
        print_table(["Measure", "Result"], rows)
