import os
import tempfile
from pathlib import Path

import pytest

from cofpv_hub.server.live_recording import LiveRecording
from cofpv_protocol.messages import HUB, Stamper
from cofpv_protocol.messages.commands import SetMarker
from cofpv_protocol.recording import DiskFull, Recording

OTHER_DISK = Path("/dev/shm")


@pytest.mark.skipif(not OTHER_DISK.is_mount(), reason="needs a second file system")
def test_a_recording_outlives_a_disk_that_can_no_longer_be_read(tmp_path):
    stamp = Stamper(HUB, "test")
    with tempfile.TemporaryDirectory(dir=OTHER_DISK) as disk, LiveRecording(Path(disk, "a.mcap"), False) as recording:
        recording.write(stamp(1, SetMarker("before")), "input")
        recording.flush()
        with Path("/dev/full").open("wb") as broken:
            os.dup2(broken.fileno(), recording._file.fileno())
        recording.path.unlink()
        with pytest.raises(DiskFull):
            recording.write(stamp(2, SetMarker("meanwhile")), "input")
            recording.flush()
        assert not recording.in_place
        recording.hold()
        recording.flush()
        recording.move_to(tmp_path / "b.mcap")
        recording.write(stamp(3, SetMarker("after")), "input")
    whole = Recording(tmp_path / "b.mcap")
    assert ([each.body.text for each in whole.messages()], whole.damage) == (["before", "meanwhile", "after"], ())
