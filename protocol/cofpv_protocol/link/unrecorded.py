"""The spans of a session of which nothing may be stored, anywhere."""

from cofpv_protocol.link.nodes import Pause
from cofpv_protocol.messages.commands import SetRecording
from cofpv_protocol.messages.setup import Stop, Tick


class Unrecorded:
    """Its pauses, and the time from its end until it is carried on. It learns of them from the hub's own inputs."""

    KINDS = (SetRecording, Stop, Tick)

    def __init__(self) -> None:
        self.pauses: list[Pause] = []
        self.ended_ns: int | None = None

    @property
    def paused(self) -> bool:
        return bool(self.pauses) and self.pauses[-1].end_ns is None

    @property
    def spans(self) -> tuple[Pause, ...]:
        return tuple(self.pauses) if self.ended_ns is None or self.paused else (*self.pauses, Pause(self.ended_ns))

    def covers(self, time_ns: int) -> bool:
        if time_ns < 0 or (self.ended_ns is not None and time_ns > self.ended_ns):
            return True
        latest_begun = next((pause for pause in reversed(self.pauses) if pause.start_ns <= time_ns), None)
        return latest_begun is not None and latest_begun.covers(time_ns)

    def recorded_ns(self, until_ns: int) -> int:
        """How much of the session so far lies outside them."""
        return until_ns - sum((until_ns if span.end_ns is None else span.end_ns) - span.start_ns for span in self.spans)

    def take(self, time_ns: int, body: object) -> None:
        if isinstance(body, Tick | SetRecording):
            self.carry_on(time_ns)
        if isinstance(body, Stop) and body.final:
            self.ended_ns = time_ns
        elif isinstance(body, SetRecording) and body.on and self.paused:
            self.pauses[-1] = Pause(self.pauses[-1].start_ns, time_ns)
        elif isinstance(body, SetRecording) and not body.on and not self.paused:
            self.pauses.append(Pause(time_ns))

    def carry_on(self, time_ns: int) -> None:
        if self.ended_ns is not None and not self.paused:
            self.pauses.append(Pause(self.ended_ns, time_ns))
        self.ended_ns = None
