"""The main job, from videos to tables, through the command line, scored by the rig."""

import subprocess
import sys

import pytest

from tests import rig


def cofpv(*arguments):
    return subprocess.run([sys.executable, "-m", "cofpv", *map(str, arguments)], capture_output=True, text=True)


@pytest.fixture(scope="module")
def analysed(short_session, tmp_path_factory):
    out = tmp_path_factory.mktemp("short") / "result"
    run = cofpv("analyze", short_session, "--out", out)
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("good  speech") == 3
    return out


def test_analyze_finds_who_looks_at_whom(short_session, analysed):
    score = rig.score(short_session, analysed)
    assert score["marker_mae_deg"] < 1.6 and score["marker_coverage"] > 0.9
    assert score["on_face_mae_deg"] < 0.65 and score["on_face_slope"] > 0.7
    assert score["gazee_f"] > 0.98 and score["mutual_f"] > 0.96 and score["mutual_event_f"] > 0.9
    assert score["face_found"] > 0.98 and score["face_misnamed"] < 0.01
    assert score["speaking_f"] > 0.92
    assert (analysed / "report.html").is_file()


def test_replay_finds_it_after_half_a_minute(short_session, analysed, tmp_path):
    assert cofpv("replay", analysed / "session.mcap", "--out", tmp_path).returncode == 0
    score = rig.score(short_session, tmp_path, skip_s=30)
    assert score["on_face_mae_deg"] < 0.9 and score["gazee_f"] > 0.97 and score["mutual_f"] > 0.93


def test_the_recording_gives_the_same_tables_as_the_videos(analysed, tmp_path):
    assert cofpv("analyze", analysed / "session.mcap", "--out", tmp_path, "--no-report").returncode == 0
    for table in analysed.glob("*.csv"):
        assert (tmp_path / table.name).read_bytes() == table.read_bytes(), table.name


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--method", "fusoin=no"], 'Did you mean "fusion"'), (["--looks", "absent.csv"], "absent.csv")],
)
def test_a_mistaken_option_gets_one_line_and_leaves_nothing(short_session, tmp_path, options, cause):
    run = cofpv("analyze", short_session, "--out", tmp_path / "out", *options)
    assert run.returncode == 1
    assert cause in run.stderr and run.stderr.count("\n") == 1
    assert not (tmp_path / "out").exists()
