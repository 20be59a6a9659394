"""Takes wearers out of a recording: their helmet, their face and voice in the others' helmets, and their name."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from cofpv_analysis.consent.seats import Seats
from cofpv_analysis.consent.survey import Entry, Survey, TrackNames
from cofpv_analysis.consent.voices import Voices
from cofpv_protocol.messages import SECOND_NS, Message
from cofpv_protocol.messages.commands import BeginPhase, CorrectGazee, ExcludePhase, NameFace, RobotGaze, SetMarker
from cofpv_protocol.messages.measurements import AudioPower, Eyes, Measurement, Scene, SceneLens
from cofpv_protocol.messages.results import Finding
from cofpv_protocol.messages.setup import Setup
from cofpv_protocol.recording import Recording

ID_FIELDS = ("wearer", "node", "person", "target", "gazee")
OWN_ALONE = (Eyes, SceneLens)  # these measure nobody but their wearer
IN_PLACE_OF_A_NAME = "[removed]"
MISNAMED_NS = 10 * SECOND_NS  # a track can follow a new face for this long before its name changes


def without_people(
    entries: Iterable[Entry], removed: set[str], recording: Recording, survey: Survey
) -> Iterator[Entry]:
    if not removed:
        yield from entries
        return
    removal = _Removal(removed, recording, survey)
    for channel, message in entries:
        if (body := removal.rest_of(message)) is not None:
            yield channel, replace(message, body=body)


class _Removal:
    def __init__(self, removed: set[str], recording: Recording, survey: Survey) -> None:
        self._removed, self._survey = removed, survey
        self._gaps_ns = {track: _gap_ns(names, removed) for track, names in survey.tracks.items()}
        self._wearers = {wearer.id for wearer in recording.setup.wearers} - removed
        self._voices, self._seats = Voices(recording, survey, removed), Seats(recording.setup, removed, survey)
        # A one-letter id is matched in its own case only, or "A" would take every "a".
        names = "|".join(
            f"(?{'i' * (len(name) > 1)}:{re.escape(name)})" for name in sorted(removed, key=len, reverse=True)
        )
        self._name = re.compile(f"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])")

    def rest_of(self, message: Message[Any]) -> Any:
        """The body without them, or None if nothing of it may stay."""
        body, removed = message.body, self._removed
        if isinstance(body, Measurement):
            return self._measured(message) if message.source in self._wearers else None
        match body:
            case Setup():
                wearers = tuple(wearer for wearer in body.wearers if wearer.id not in removed)
                seating = tuple(name for name in body.seating if name not in removed)
                return replace(
                    body,
                    wearers=wearers,
                    targets=(*body.targets, *self._seats.targets.values()),
                    seating=seating,
                    session_file="",  # the videos show them
                    withdrawn=body.withdrawn + len(removed),
                )
            case Finding(text, wearers):
                return None if removed & set(wearers) else replace(body, text=self._nameless(text))
            case SetMarker(text):
                return SetMarker(self._nameless(text))
            case BeginPhase(name) | ExcludePhase(name):
                return replace(body, name=self._nameless(name))
            case RobotGaze(gazee=str(gazee)) | CorrectGazee(gazee=gazee) if gazee in removed:
                body = replace(body, gazee=self._seats.targets[gazee].id)
            case NameFace(person=None):  # that face is gone, and the command would pick the one nearest to it
                return None
        return None if any(getattr(body, name, None) in removed for name in ID_FIELDS) else body

    def _nameless(self, text: str) -> str:
        return self._name.sub(IN_PLACE_OF_A_NAME, unicodedata.normalize("NFC", text))

    def _measured(self, message: Message[Any]) -> Measurement | None:
        """What can show others is built anew from the fields that are known here. An unknown kind is left out."""
        body, time_ns = message.body, self._survey.session_ns(message)
        if time_ns is None:
            return None
        if isinstance(body, Scene):
            gaps_ns = (self._gaps_ns.get((message.source, message.boot, face.track)) for face in body.faces)
            faces = (
                face for face, gap in zip(body.faces, gaps_ns, strict=True) if gap and not gap[0] <= time_ns < gap[1]
            )
            return Scene(body.orientation, body.steady, tuple(faces), body.tags + self._seats.tags(message, time_ns))
        if isinstance(body, AudioPower):
            return self._voices.without_theirs(message.source, time_ns, body)
        if isinstance(body, SceneLens):
            self._seats.see_lens(message.source, body)
        return body if isinstance(body, OWN_ALONE) else None


def _gap_ns(names: TrackNames, removed: set[str]) -> tuple[int, int] | None:
    """When a track may show a removed person. None is always: a face that mostly has no name could be anyone's."""
    ((commonest, _),) = names.frames.most_common(1)
    if commonest is None or commonest in removed:
        return None
    if not (theirs := removed & names.frames.keys()):
        return 0, 0
    first_ns, last_ns = min(names.first_ns[name] for name in theirs), max(names.last_ns[name] for name in theirs)
    return first_ns - MISNAMED_NS, last_ns + MISNAMED_NS
