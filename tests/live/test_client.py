"""Clients against a paced replay, which publishes what a test tells it to."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

from cofpv_hub.server import paced
from cofpv_hub.server.paced import LEAD_IN_NS
from cofpv_protocol.client import Client, CommandRefused, HubLost, HubStatus
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.messages import HUB, SECOND_NS, Stamper
from cofpv_protocol.messages.results import Event, Gaze
from cofpv_protocol.messages.setup import Tick
from tests.live.lab import ROOT, eventually, receive_until

MUTUAL = Event(1, "mutual_gaze", 5, None, "A", "B")


@contextmanager
def replaying(lab, *results, speed=1, each_tick=()):
    """Says the results at once, and then lets time pass until the block ends. Clearing `beating` freezes it."""
    stop, beating, stamp = threading.Event(), threading.Event(), Stamper(HUB, "test")
    beating.set()

    def run():
        with paced(lab.session.hub, lab.session.setup(), speed) as emit:
            for result in results:
                emit(stamp(0, result))
            time_ns = 0
            while beating.wait() and not stop.is_set():
                time_ns += SECOND_NS // 30
                for body in (Tick(), *each_tick):
                    emit(stamp(time_ns, body))

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield beating
    finally:
        stop.set()
        beating.set()
        thread.join()


def test_the_example_reacts_to_mutual_gaze(lab):
    example = lab.start(ROOT / "examples/mutual_gaze.py", lab.session.hub.reach(lab.folder))
    with replaying(lab, MUTUAL):
        eventually(example.output)
    assert example.wait() == 0
    assert set(example.output().splitlines()) == {"A and B look at each other"}


def test_a_silent_hub_ends_its_events_and_they_start_again_when_it_is_back(lab):
    client = lab.client(topics=["event"])
    with replaying(lab, MUTUAL) as beating:
        receive_until(client, lambda body: body == MUTUAL)
        beating.clear()
        *_, ended, lost = receive_until(client, lambda body: isinstance(body, HubStatus) and body.state == "lost")
        assert (ended.body.number, lost.body.state, client.alive) == (1, "lost", False)
        assert ended.body.end_ns >= MUTUAL.start_ns
        beating.set()
        again = receive_until(client, lambda body: body == MUTUAL)
        assert [message.body for message in again[-2:]] == [HubStatus("live"), MUTUAL]


def test_a_replay_has_a_state_and_a_clock_and_refuses_commands(lab):
    client = lab.client(topics=())
    with replaying(lab, MUTUAL, Gaze("A", "B"), speed=4):
        state = eventually(lambda: (state := client.state()).gazes and state)
        assert (state.gazes, state.open_events, state.recording) == ((Gaze("A", "B"),), (MUTUAL,), False)
        time.sleep(0.25)
        assert client.state().time_ns - state.time_ns >= SECOND_NS
        with pytest.raises(CommandRefused, match="replay"):
            client.set_marker("too late")


def test_a_replay_publishes_nothing_before_its_time(lab):
    stamp = Stamper(HUB, "test")
    with paced(lab.session.hub, lab.session.setup(), 1) as emit:
        began_ns = time.monotonic_ns()
        emit(stamp(0, Tick()))
        emit(stamp(SECOND_NS // 5, Gaze("A", "B")))
        assert time.monotonic_ns() - began_ns >= LEAD_IN_NS + SECOND_NS // 5


def test_a_subscriber_that_never_reads_holds_up_nobody(lab):
    stalled, reader = lab.client(), lab.client(topics=["event"])
    with replaying(lab, MUTUAL, speed=100, each_tick=[Gaze("A" * 4000, "B")] * 10):
        eventually(lambda: reader.state().gazes and reader.state().time_ns > 60 * SECOND_NS)
        receive_until(reader, lambda body: body == MUTUAL)
    assert stalled.receive(1)


def test_no_hub_is_an_error_that_says_where_we_looked(lab):
    address = lab.session.hub.reach(lab.folder)
    with Client(str(address), patience_s=1, timeout_s=0.1) as client:
        with pytest.raises(HubLost, match=f"{address} does not answer") as failure:
            client.set_marker("lost")
        assert "may have been" not in str(failure.value)
        with pytest.raises(HubLost):
            list(client)


@pytest.mark.parametrize(
    ("options", "words"), [({"address": "host:port"}, "HOST:PORT"), ({"topics": ["gazes"]}, "gazes")]
)
def test_a_mistake_in_the_arguments_is_named(options, words):
    with pytest.raises(CofpvError, match=words):
        Client(**options)


def test_the_client_needs_only_pyzmq_and_msgpack():
    code = "import sys; old = set(sys.modules); from cofpv import Client, AsyncClient; print(*set(sys.modules) - old)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    outside = {name.partition(".")[0] for name in modules} - set(sys.stdlib_module_names)
    assert {name for name in outside if "cython" not in name and not name.startswith("_")} == {
        "cofpv",
        "cofpv_protocol",
        "zmq",
        "msgpack",
    }
    assert "asyncio" not in modules
