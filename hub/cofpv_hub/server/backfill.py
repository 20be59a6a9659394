"""Gets from a node what the hub missed, a batch at a time, so that live data never waits long behind it."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cofpv_hub.server.sequence_gaps import Gap, SequenceGaps
from cofpv_nodes.fork_server import ForkServer
from cofpv_nodes.live_vision import Begin, Job, Outcome, Side, VisionWorker
from cofpv_protocol.link.nodes import STREAMS, Frame, Resend, Resent, Stream
from cofpv_protocol.messages import Message
from cofpv_protocol.session import Session

SIDES: dict[Stream, Side] = {"eyes": "face", "scene": "scene"}
CAMERA_STREAMS: dict[Side, Stream] = {side: stream for stream, side in SIDES.items()}
LATE_BACKLOG_BYTES = 4 << 20  # ask for no more frames while this much waits for vision


class LateVision:
    """The one worker that measures all resent frames. It is started when first needed."""

    def __init__(self, fork_server: ForkServer, session: Session) -> None:
        self._fork_server, self._session = fork_server, session
        self.worker: VisionWorker | None = None

    @property
    def busy(self) -> bool:
        return self.worker is not None and self.worker.waiting_bytes > LATE_BACKLOG_BYTES

    def begin(self, begin: Begin) -> None:
        self.worker = self.worker or VisionWorker(self._fork_server, self._session, None)
        self.worker.child.send(begin)

    def outcomes(self) -> Iterator[Outcome]:
        return self.worker.outcomes() if self.worker else iter(())

    def close(self) -> None:
        if self.worker:
            self.worker.close()


@dataclass
class Filling:
    gap: Gap
    cursor: int
    from_key: bool = False
    offered: int | None = None  # the last frame that went to vision
    with_vision: int = 0


class Backfill:
    """`live` has the workers of the streams that come as frames."""

    def __init__(self, received: SequenceGaps, live: dict[Stream, VisionWorker], late: LateVision) -> None:
        self.measured_live: dict[Stream, int] = {}  # the last frame that each live worker has answered
        self._received, self._live, self._late = received, live, late
        self._fillings: dict[Stream, Filling] = {}
        self._asked: Resend | None = None
        self._number = random.SystemRandom().getrandbits(30)

    def request(self, resent: Resent | None) -> Resend | None:
        """What to ask for now, given the node's word on the last request."""
        if self._asked and resent and resent.number == self._asked.number:
            filling = self._fillings[self._asked.stream]
            filling.cursor, filling.from_key, self._asked = resent.reached, False, None
        for stream in sorted(self._received.gaps, key=lambda stream: stream in self._live):
            if not self._asked and (wanting := self._advance(stream)):
                self._number += 1
                self._asked = Resend(self._number, stream, wanting.cursor, wanting.gap.end, wanting.from_key)
        return self._asked

    def take_frame(self, frame: Message[Frame], may_keep: Callable[[], bool]) -> None:
        stream = STREAMS[type(frame.body)]
        filling, worker = self._fillings.get(stream), self._late.worker
        if not filling or not worker or (filling.offered is not None and frame.sequence <= filling.offered):
            return
        if worker.offer(Job(frame, measure=self._received.lacks(stream, frame.sequence) and may_keep())):
            filling.offered, filling.with_vision = frame.sequence, filling.with_vision + 1

    def frame_done(self, stream: Stream) -> None:
        if filling := self._fillings.get(stream):
            filling.with_vision -= 1

    def start_over(self) -> None:
        self._fillings.clear()
        self._asked = None

    def _advance(self, stream: Stream) -> Filling | None:
        """The filling of this stream, if it is ready for another batch."""
        last = self._fillings.get(stream)
        if last and last.cursor < last.gap.end:
            return None if stream in self._live and self._late.busy else last
        if last and last.with_vision:
            return None
        if last:
            self._received.give_up(last.gap)  # whatever did not come, the node no longer has
        if not (gaps := self._received.gaps[stream]):
            return None
        gap, worker = gaps[0], self._live.get(stream)
        if worker and worker.waiting_bytes and gap.end > self.measured_live.get(stream, 0):
            return None  # these may be only on their way through live vision
        self._fillings[stream] = filling = Filling(gap, gap.start)
        if worker and not (last and last.offered == gap.start - 1):
            filling.from_key = True
            checkpoint = worker.checkpoint_before(self._received.boot, gap.start + 1)
            self._late.begin(Begin(self._received.wearer, SIDES[stream], checkpoint))
        return filling
