"""The hub: setting it up, its loop, and its orderly end."""

import gc
import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

import zmq

from cofpv_hub.engine import warm_up
from cofpv_hub.server import checkpoints, restart
from cofpv_hub.server.backfill import SIDES, LateVision
from cofpv_hub.server.client_api import ClientApi
from cofpv_hub.server.companions import Companion, RunningCompanions
from cofpv_hub.server.folder import Tabulator, earlier_setup
from cofpv_hub.server.health import HealthReporter
from cofpv_hub.server.helmet import Helmet
from cofpv_hub.server.node_router import NodeRouter
from cofpv_hub.server.notices import Notices
from cofpv_hub.server.recorder import Recorder
from cofpv_hub.server.sequence_gaps import SavedGaps, SequenceGaps
from cofpv_nodes.live_vision import Begin, VisionWorker, vision_fork_server, wait_until_ready
from cofpv_nodes.processes import Every, stop_on_signals
from cofpv_protocol.keys import write_keys
from cofpv_protocol.link.address import Service
from cofpv_protocol.link.clients import NOW
from cofpv_protocol.link.gate import Gate
from cofpv_protocol.link.nodes import Stream
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.commands import SetRecording
from cofpv_protocol.messages.setup import TICK_HZ, Tick
from cofpv_protocol.recording import RecordingWriter
from cofpv_protocol.result_folder import RECORDING
from cofpv_protocol.session import Session

HEALTH_PERIOD_S = 1.0
RESTART_POINT_PERIOD_S = 3.0
GATHER_S = 60.0  # at the end, the longest wait for what nodes still have to resend
DISMISS_S = 0.5
ROOM_S = 600.0  # at the end, the longest wait for room on a full disk

log = logging.getLogger(__name__)


def run_hub(
    session: Session,
    out: Path,
    *,
    companions: Sequence[Companion] = (),
    carry_on: bool = False,
    overwrite: bool = False,
    duration_s: float | None = None,
) -> None:
    """Run a session into the folder `out`, until a signal or for `duration_s`."""
    with Hub(session, out, companions=companions, carry_on=carry_on, overwrite=overwrite) as hub:
        hub.run(duration_s=duration_s)


class Hub:
    """Entering it takes the ports and loads all that is slow to load. Setting `stop` ends `run`, as a signal does."""

    def __init__(
        self,
        session: Session,
        out: Path,
        *,
        companions: Sequence[Companion] = (),
        carry_on: bool = False,
        overwrite: bool = False,
    ) -> None:
        self._session, self._out, self._companions = session, out, companions
        self._carry_on, self._overwrite = carry_on, overwrite
        self._origin_ns = 0

    def __enter__(self) -> Self:
        session = self._session
        with ExitStack() as stack:
            self.stop = stack.enter_context(stop_on_signals())
            if session.hub.encrypted:
                for path in write_keys(session.folder / session.hub.keys, [wearer.id for wearer in session.wearers]):
                    log.info("made the key %s", path)
            self._gate = stack.enter_context(closing(Gate(session.hub, session.folder)))
            self._clients = ClientApi(self._gate, session.setup(), self.now_ns)
            self._router = self._gate.listen(Service.NODES)
            self._earlier = earlier_setup(session, self._out, self._carry_on, self._overwrite)
            trackers = restart.load_trackers(self._earlier.started_unix_ns or 0) if self._earlier else {}
            self._fork_server = stack.enter_context(closing(vision_fork_server()))
            self._workers: dict[str, dict[Stream, VisionWorker]] = {wearer.id: {} for wearer in session.wearers}
            for wearer in session.wearers:
                for stream, side in SIDES.items() if (wearer.vision or session.vision) == "hub" else ():
                    if side not in wearer.sides:
                        continue
                    worker = VisionWorker(
                        self._fork_server, session, Begin(wearer.id, side, trackers.get((wearer.id, side)))
                    )
                    self._workers[wearer.id][stream] = stack.enter_context(closing(worker))
            warm_up()
            if not self._earlier:  # a session that carries on cannot wait: what vision misses is resent
                wait_until_ready([each for workers in self._workers.values() for each in workers.values()], self.stop)
            self._running_companions = stack.enter_context(
                closing(RunningCompanions(self._companions, session.hub, session.folder))
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def now_ns(self) -> int:
        """Session time."""
        return time.monotonic_ns() - self._origin_ns

    def run(
        self, start_ns: int | None = None, duration_s: float | None = None, stop: threading.Event | None = None
    ) -> None:
        """Session time 0 is at `start_ns` on the monotonic clock, or now. Returns once the folder is whole."""
        if self.stop.is_set() and not self._earlier:
            return
        end_ns = float("inf") if duration_s is None else duration_s * SECOND_NS
        with ExitStack() as stack:
            self._begin(stack, time.monotonic_ns() if start_ns is None else start_ns)
            gc.freeze()  # a full collection over all that has been imported would take several frame periods
            stack.callback(gc.unfreeze)
            try:
                self._serve(lambda: self.stop.is_set() or bool(stop and stop.is_set()) or self.now_ns() >= end_ns)
            finally:
                self._recorder.end(max(0, self.now_ns()))
                self._clients.end()
            self._wind_down()

    def _begin(self, stack: ExitStack, start_ns: int) -> None:
        session, clients, notices, out = self._session, self._clients, Notices(), self._out
        clients.setup = self._earlier or session.setup(time.time_ns() + start_ns - time.monotonic_ns())
        name = clients.setup.started_unix_ns or 0
        tables = stack.enter_context(ExitStack())
        point = checkpoints.usable_point(out, name) if self._earlier else None
        writer = stack.enter_context(RecordingWriter(out / RECORDING, carry_on=self._earlier is not None))
        self._recorder = recorder = Recorder(clients, writer, notices)
        sequences = {wearer: SequenceGaps(SavedGaps(wearer, "")) for wearer in self._workers}
        if self._earlier:
            checkpoints.recall(out, point, clients, recorder, sequences)
            self._origin_ns = restart.origin_ns(name, point, recorder.latest_ns)
            recorder.carry_on(self.now_ns())
            notices.post("", "the hub has restarted", "The session carries on, and nodes resend what it missed.")
        else:
            self._origin_ns = start_ns
            recorder.tell(0, clients.setup)
            if not session.hub.record:
                recorder.obey(SetRecording(False), NOW, 0)
        recorder.flush()
        tables.callback(Tabulator(out).finish)
        late_vision = stack.enter_context(closing(LateVision(self._fork_server, session)))
        helmets = {
            wearer: Helmet(
                sequences[wearer], session.wearer(wearer).sides, workers, late_vision, recorder, notices, self.now_ns
            )
            for wearer, workers in self._workers.items()
        }
        self._nodes = NodeRouter(
            self._gate, clients, recorder, notices, helmets, late_vision, session.hub.keep_media, self.now_ns
        )
        self._checkpoints = stack.enter_context(closing(checkpoints.CheckpointWriter(out, name, writer, recorder)))
        self._health = HealthReporter(out, self._gate, recorder, notices, helmets.values())
        self._ticks = 0
        self._reports, self._restart_points = Every(HEALTH_PERIOD_S), Every(RESTART_POINT_PERIOD_S)
        self._reports.due()  # the first is in a second, when nodes have had time to connect
        log.info("%s, on port %d", "carrying on" if self._earlier else "the session has begun", session.hub.port)

    def _wind_down(self) -> None:
        helmets = self._nodes.helmets.values()

        def gathered() -> bool:
            busy = any(worker.waiting_bytes and worker.child.running for worker, _ in self._nodes.workers())
            return not busy and not any(helmet.connected and helmet.received.missing for helmet in helmets)

        self.stop.clear()
        for helmet in helmets:
            helmet.note_absence()
        if any(helmet.connected and helmet.received.missing for helmet in helmets):
            log.info("waiting for the nodes to resend what is missing; Ctrl-C gives up on it")
        self._serve(lambda: gathered() or self.stop.is_set(), GATHER_S)
        for helmet in helmets:
            helmet.note_losses(for_good=True)
        self._nodes.dismissed = dismissed = set[str]()
        self._serve(lambda: all(helmet.wearer in dismissed or not helmet.connected for helmet in helmets), DISMISS_S)
        if not self._recorder.flush():
            log.warning(
                "the disk is full, and the rest of the recording is in memory: free some space. Ctrl-C gives up"
            )
            self._serve(lambda: self._recorder.flush() or self.stop.is_set(), ROOM_S)

    def _serve(self, done: Callable[[], bool], at_most_s: float = float("inf")) -> None:
        nodes, until_s = self._nodes, time.monotonic() + at_most_s
        while not done() and time.monotonic() < until_s:
            readers: dict[Any, Callable[[], None]] = {
                worker.child.socket: partial(nodes.read_worker, worker, resent) for worker, resent in nodes.workers()
            }
            readers[self._router] = partial(nodes.read, self._router)
            readers[self._clients.requests] = partial(self._clients.answer, self._obey)
            readers[self._gate.doorbell] = self._gate.admit
            wait_ns = min(self._ticks * SECOND_NS // TICK_HZ - self.now_ns(), SECOND_NS // TICK_HZ)
            ready = zmq.zmq_poll([(socket, zmq.POLLIN) for socket in readers], max(0, -(-wait_ns // 1_000_000)))
            self._keep_time()
            for socket, _ in ready:
                if not socket.closed:
                    readers[socket]()

    def _obey(self, command: Any, asked_ns: int) -> Any:
        return self._recorder.obey(command, asked_ns, self.now_ns())

    def _keep_time(self) -> None:
        now_ns, helmets = self.now_ns(), self._nodes.helmets.values()
        self._clients.beat()
        if now_ns * TICK_HZ < self._ticks * SECOND_NS:
            return
        self._ticks = now_ns * TICK_HZ // SECOND_NS + 1
        self._checkpoints.attend()
        if self._clients.ended:
            return
        self._recorder.tell(now_ns, Tick())
        if self._reports.due():
            self._nodes.revive_workers()
            self._running_companions.attend()
            self._health.report(now_ns)
        if self._restart_points.due():
            self._checkpoints.save(self._origin_ns, now_ns, helmets)
