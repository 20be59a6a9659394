import os
import sys
import time
from dataclasses import replace

import pytest

from cofpv_hub.server.earlier_session import SAME_GROUP_S, earlier_session
from cofpv_hub.server.session_clock import SessionClock
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.link.nodes import Pause
from cofpv_protocol.link.unrecorded import Unrecorded
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.commands import SetRecording
from cofpv_protocol.messages.setup import Stop, Tick
from cofpv_protocol.output_folder import RESTART_POINT, OutputFolder
from cofpv_protocol.session import load_session
from tests.live.lab import Lab


@pytest.mark.parametrize(
    ("since_boot_s", "wall_s", "restarted", "expected"),
    [(100, 100.4, False, (100, True)), (-5000, 160, True, (160, False)), (100, -3600, False, (100, False))],
    ids=["same boot", "the computer has restarted", "the wall clock was set back"],
)
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names its boots")
def test_the_time_since_a_crash_is_taken_from_the_best_clock(since_boot_s, wall_s, restarted, expected):
    now = SessionClock().moment()
    elapsed_ns, agreed = replace(
        now,
        since_boot_ns=now.since_boot_ns - since_boot_s * SECOND_NS,
        wall_ns=now.wall_ns - round(wall_s * SECOND_NS),
        boot_id="another" if restarted else now.boot_id,
    ).elapsed_ns()
    assert (elapsed_ns / SECOND_NS, agreed) == (pytest.approx(expected[0], abs=0.3), expected[1])


def test_an_unfinished_session_is_carried_on_only_while_it_is_likely_the_same_group(tmp_path):
    with Lab(tmp_path) as lab:
        lab.give_past(1)
        folder, others = lab.enter_context(OutputFolder(lab.out)), load_session(lab.variant("other", "AC"))
        (lab.out / RESTART_POINT).write_bytes(b"damaged")
        assert earlier_session(lab.session, folder, None, overwrite=False)
        assert earlier_session(lab.session, folder, None, overwrite=True)
        with pytest.raises(CofpvError, match="other wearers"):
            earlier_session(others, folder, True, overwrite=False)
        assert earlier_session(others, folder, None, overwrite=True) is None
        for path in lab.out.iterdir():
            os.utime(path, (0, time.time() - SAME_GROUP_S - 1))
        with pytest.raises(CofpvError, match="--carry-on"):
            earlier_session(lab.session, folder, None, overwrite=False)
        assert earlier_session(lab.session, folder, True, overwrite=False)
        assert earlier_session(lab.session, folder, None, overwrite=True) is None


def test_nothing_is_kept_from_an_end_until_the_session_is_carried_on():
    unrecorded = Unrecorded()
    for told in [(2, SetRecording(False)), (3, Stop(final=False)), (4, SetRecording(True)), (6, Stop()), (9, Tick())]:
        unrecorded.take(*told)
    unrecorded.take(12, Stop())
    assert unrecorded.spans == (Pause(2, 4), Pause(6, 9), Pause(12))
    assert [time_ns for time_ns in range(-1, 14) if not unrecorded.covers(time_ns)] == [0, 1, 4, 5, 9, 10, 11, 12]
