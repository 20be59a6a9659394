"""Which corrections a run is given. Each is stamped with where it came from, so that a later run can take it out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cofpv_hub.offline.identity import has_other_media, names_devices
from cofpv_protocol.corrections import FILE_NAME, load_corrections
from cofpv_protocol.messages import HUB, SECOND_NS, Message, Stamper
from cofpv_protocol.messages.commands import CorrectGazee, NameFace, SetRecording
from cofpv_protocol.messages.results import Finding
from cofpv_protocol.messages.setup import Setup, Snapshot
from cofpv_protocol.recording import Recording

# A message's `boot`.
BESIDE_SESSION, BESIDE_RECORDING = "session's corrections", "recording's corrections"
UNSTATED = "file"  # release 0.1 stamped both so
REDACTION = "redact"

Correction = NameFace | CorrectGazee
Messages = list[Message[Any]]


@dataclass(frozen=True)
class Corrections:
    """What is to be told to the engine in place of what a recording holds."""

    told: Messages
    taken_out: Messages
    notes: tuple[str, ...] = ()

    def applied_to(self, inputs: Iterator[Message[Any]]) -> Iterator[Message[Any]]:
        """`inputs` hold both what is told and what is taken out."""
        unwanted = set(self.taken_out)
        for message in inputs:
            if not (isinstance(message.body, Correction | Finding) and message in unwanted):
                yield message
            if isinstance(message.body, Snapshot):  # of an engine that never heard of them
                spans = (each for each in self.told if isinstance(each.body, CorrectGazee))
                yield from (
                    replace(each, time_ns=message.time_ns) for each in spans if each.body.end_ns > message.time_ns
                )


def corrections_file(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.glob("*")) if path.name.lower() == FILE_NAME), None)


def from_file(folder: Path, setup: Setup, origin: str) -> Messages:
    stamp = Stamper(HUB, origin)
    return [stamp(*correction) for correction in load_corrections(folder, setup)]


def until(end_ns: int, corrections: Messages) -> Messages:
    """A face cannot be named after the end, and the attempt must not prolong the session."""
    return [
        replace(each, time_ns=0, body=_too_late(each, end_ns))
        if isinstance(each.body, NameFace) and each.time_ns >= end_ns
        else each
        for each in corrections
    ]


def for_recording(recording: Recording, wanted: bool) -> Corrections:
    """The session's file replaces what came from it before. One beside the recording adds to those, and wins."""
    setup, beside = recording.setup, recording.path.parent
    marked = list(recording.messages("input", kinds=[NameFace, CorrectGazee, Finding, SetRecording]))
    held = [
        each for each in marked if isinstance(each.body, Correction) or each.boot in (BESIDE_SESSION, BESIDE_RECORDING)
    ]
    if not wanted:
        return Corrections([], held)
    held = [each for each in held if each.boot in (BESIDE_SESSION, BESIDE_RECORDING, UNSTATED)]

    session_file, notes = Path(setup.session_file), []
    # The session's file would bring back what a redaction has cut.
    at_hand = session_file.is_file() and not setup.withdrawn and all(each.boot != REDACTION for each in marked)
    has_file = at_hand and corrections_file(session_file.parent) is not None
    same_folder = at_hand and beside.samefile(session_file.parent)
    if at_hand and names_devices(session_file):
        if has_file and not same_folder:
            notes.append(
                f"The {FILE_NAME} beside {session_file.name} is not applied, as that file serves every live session. "
                "Put it beside the recording that it is for."
            )
        at_hand = has_file = same_folder = False
    elif at_hand and not same_folder and has_other_media(session_file, setup):
        if has_file:
            notes.append(
                f"The {FILE_NAME} beside {session_file.name} is not applied, as that session now has other videos. "
                "Put it beside the recording, if it is for this one."
            )
        at_hand = has_file = False

    replaced = {BESIDE_SESSION} | ({UNSTATED} if has_file else set()) if at_hand else set()
    given = from_file(session_file.parent, setup, BESIDE_SESSION) if has_file else []
    given += [each for each in held if each.boot not in replaced]
    given += [] if same_folder else from_file(beside, setup, BESIDE_RECORDING)
    told = _once(until(recording.end_ns, given))
    if [*map(_content, told)] == [*map(_content, _once(held))]:
        return Corrections([], [], tuple(notes))
    gone = {_content(each) for each in held if isinstance(each.body, Correction)} - {*map(_content, told)}
    if gone:
        notes.append(f"{len(gone)} of the recording's corrections are no longer in {FILE_NAME}, and were taken out.")
    # New numbers set them apart from the messages that they replace.
    first = max((each.sequence for each in held), default=0) + 1
    return Corrections([replace(each, sequence=number) for number, each in enumerate(told, first)], held, tuple(notes))


def _once(messages: Messages) -> Messages:
    """In the order of time. Of two that are the same the later stays, as it would win."""
    latest: dict[tuple[int, Any], Message[Any]] = {}
    for each in reversed(messages):
        latest.setdefault(_content(each), each)
    return sorted((replace(each, time_ns=at) for (at, _), each in reversed(latest.items())), key=lambda m: m.time_ns)


def _content(message: Message[Any]) -> tuple[int, Any]:
    return message.time_ns if isinstance(message.body, NameFace) else 0, message.body


def _too_late(message: Message[NameFace], end_ns: int) -> Finding:
    at_s, end_s, wearer = message.time_ns / SECOND_NS, end_ns / SECOND_NS, message.body.wearer
    text = f"A correction at {at_s:.2f} s in {wearer}'s scene was refused: the session ends at {end_s:.1f} s."
    return Finding(text, (wearer,), "left_out")
