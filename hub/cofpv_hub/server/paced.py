"""Publishes a replay so that a client cannot tell it from a live session."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import zmq

from cofpv_hub.server.client_api import ClientApi
from cofpv_hub.server.companions import Companion, RunningCompanions
from cofpv_protocol.errors import CofpvError
from cofpv_protocol.keys import write_keys
from cofpv_protocol.link.clients import HEARTBEAT_PERIOD_S, PUBLISHED
from cofpv_protocol.link.gate import Gate
from cofpv_protocol.messages import Message
from cofpv_protocol.messages.results import Refusal
from cofpv_protocol.messages.setup import Setup, Tick
from cofpv_protocol.session.live import HubSettings

LEAD_IN_NS = 500_000_000  # lets waiting subscribers connect before the first message
NO_COMMANDS = Refusal("this is a replay of a finished session, and takes no commands.")


@contextmanager
def paced(
    settings: HubSettings, setup: Setup, speed: float, companions: Sequence[Companion] = ()
) -> Iterator[Callable[[Message[Any]], None]]:
    """A function to give every input and output in order: it publishes the outputs, none before its time."""
    if not 0 < speed < math.inf:
        raise CofpvError("the speed must be a number above 0; 1 is real time.")
    folder = Path(setup.session_file).parent
    if settings.encrypted:
        write_keys(folder / settings.keys, [])
    origin_ns: int | None = None

    def now_ns() -> int:
        return 0 if origin_ns is None else round((time.monotonic_ns() - origin_ns) * speed)

    def wait_until(time_ns: int) -> None:
        while True:
            clients.beat()
            left_s = (time_ns - now_ns()) / speed / 1e9
            wait_ms = math.ceil(1000 * min(max(left_s, 0), HEARTBEAT_PERIOD_S / 4))
            if zmq.zmq_poll([(gate.doorbell, zmq.POLLIN), (clients.requests, zmq.POLLIN)], wait_ms):
                gate.admit()
                clients.answer(lambda *_: NO_COMMANDS)
            if now_ns() >= time_ns:
                return

    def emit(message: Message[Any]) -> None:
        nonlocal origin_ns
        if origin_ns is None:
            origin_ns = time.monotonic_ns() + LEAD_IN_NS
            wait_until(0)
        if isinstance(message.body, Tick):
            wait_until(message.time_ns)
            running.attend()
        elif type(message.body) in PUBLISHED.names:
            if now_ns() < message.time_ns:
                wait_until(message.time_ns)
            clients.publish(message)

    with closing(Gate(settings, folder)) as gate:
        clients = ClientApi(gate, setup, now_ns)
        with closing(RunningCompanions(companions, settings, folder)) as running:
            try:
                yield emit
            finally:
                clients.end()
