import os
import signal
import tempfile

import pytest
from hypothesis import settings

from tests import rig

# A shell starts background jobs with Ctrl-C ignored, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Hubs that tests start must neither keep the desktop awake nor write into the user's own state folder.
os.environ["WAKEPY_FAKE_SUCCESS"] = "1"
os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="cofpv-tests-")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    if not rig.SHARED.is_dir():
        pytest.skip("the rig and its data are not beside this checkout, in ../shared")
    return rig.SHARED


@pytest.fixture(scope="session")
def short_session(shared):
    return rig.render("short", "--preset", "short")
