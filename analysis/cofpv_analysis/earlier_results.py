"""The account of a result folder that release 0.1 wrote, whose summary holds only a part of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cofpv_protocol.account import Account
from cofpv_protocol.account.fitness import judged
from cofpv_protocol.account.spans import Spans
from cofpv_protocol.messages import SECOND_NS, Message
from cofpv_protocol.messages.commands import LabelLook
from cofpv_protocol.messages.results import UNKNOWN, Basis, Calibration, Refusal
from cofpv_protocol.messages.setup import TICK_HZ
from cofpv_protocol.recording import Recording
from cofpv_protocol.result_folder import RECORDING, Summary

if TYPE_CHECKING:
    from cofpv_analysis.result import Result

FEWEST_LABELS = 3  # that release's calibration took no fewer
REFUSAL_NOTE = "A command at "


def account_of(result: "Result") -> Summary:
    """From its recording, as a run keeps it. Without that, from its summary and tables, with no sensor's coverage."""
    old, gaze = result.summary, result.gaze
    account = Account(old.setup, old.hindsight)
    for note in old.notes:
        if not note.startswith(REFUSAL_NOTE):
            account.note(note)
    has_recording = (path := result.folder / RECORDING).is_file() and path.stat().st_size > 0
    for message in _as_today(Recording(path), result) if has_recording else ():
        account.add(message)
    for wearer in result.wearers:
        rows = gaze[gaze.wearer == wearer]
        heard = account.sensors[wearer].microphone.heard
        account.gazee_known[wearer] = _spans(rows.time_s[rows.gazee != UNKNOWN])
        account.speaking[wearer] = _spans(rows.time_s[rows.speaking])
        account.speech_known[wearer] = heard if has_recording else _spans(rows.time_s[rows.speaking_known])
    return account.summary(old.version, old.duration_s) if has_recording else _from_tables(result, account)


def _as_today(recording: Recording, result: "Result") -> Iterator[Message[Any]]:
    """With the label that a refusal is about, and with what a calibration rested on."""
    labels = [each.body for each in recording.messages("input", kinds=[LabelLook])]
    by_words = {_words(look): look for look in labels}
    refusals = (each.body.reason for each in recording.messages("output", kinds=[Refusal]))
    refused = {reason: by_words.get(reason.rpartition(" is left out")[0]) for reason in refusals}
    taught = [look.wearer for look in set(labels) - set(refused.values()) if not look.held_out]
    bases = {wearer: _bases(result, taught.count(wearer)) for wearer in result.wearers}
    for message in recording.messages("input", "output"):
        body = message.body
        if isinstance(body, Refusal):
            message = replace(message, body=replace(body, look=refused[body.reason]))
        elif isinstance(body, Calibration):
            message = replace(message, body=replace(body, rests_on=bases[body.wearer]))
        yield message


def _words(look: LabelLook) -> str:
    span = f"from {look.start_ns / SECOND_NS:.2f} s to {look.end_ns / SECOND_NS:.2f} s"
    return f'the look of "{look.wearer}" at "{look.target}" {span}'


def _bases(result: "Result", labels: int) -> tuple[Basis, ...]:
    source = result.summary.setup.method.calibrate_from
    spoken = source != "labels" and bool((result.events.kind == "speech").any())
    # A label that lasts can cover several fixations, and without speech nothing else can have calibrated.
    labelled = source != "speech" and (labels >= FEWEST_LABELS or (labels > 0 and not spoken))
    used: dict[Basis, bool] = {"speech": spoken, "labels": labelled}
    return tuple(basis for basis in used if used[basis])


def _from_tables(result: "Result", account: Account) -> Summary:
    old, events = result.summary, result.events
    pauses = events[events.kind == "pause"]
    recorded = Spans([(0, old.duration_s)]) - Spans(zip(pauses.start_s, pauses.end_s, strict=True))
    wearers = []
    for wearer in old.wearers:
        states = result.calibration[result.calibration.wearer == wearer.id]
        fitted, calibration = states.dropna(subset="error_deg"), wearer.calibration
        if len(fitted):
            calibration = replace(calibration, state=fitted.state.iloc[-1], error_deg=float(fitted.error_deg.mean()))
        known, heard = account.gazee_known[wearer.id], account.speech_known[wearer.id] & recorded
        wearers.append(
            replace(
                wearer,
                calibration=replace(
                    calibration, looks=int(result.looks.inlier[result.looks.wearer == wearer.id].sum())
                ),
                gaze_known=known.share_of(recorded),
                calibrated=len(fitted) / len(states) if len(states) else float(calibration.error_deg is not None),
                calibrated_on=()
                if calibration.error_deg is None
                else _bases(result, FEWEST_LABELS * old.labelled_looks),
                longest_unknown_s=max((end_s - start_s for start_s, end_s in recorded - known), default=0.0),
                speech_known=heard.share_of(recorded),
                speaking=account.speaking[wearer.id].share_of(heard) if heard.seconds else None,
            )
        )
    told = account.summary(old.version, old.duration_s)
    looking = set(events.person[events.kind == "gaze"])
    corrections = (
        f"Release 0.1 lists {old.corrections} corrections. Without its recording, refused ones cannot be told."
    )
    facts = replace(
        old,
        wearers=tuple(wearers),
        recorded_s=recorded.seconds,
        robots_with_gaze=tuple(robot.id for robot in result.robots if robot.id in looking),
        applied=(corrections,) if old.corrections else (),
        withdrawn=told.withdrawn,
        away_known=told.away_known,
    )
    return judged(facts, set(), set(), set(events.person[events.kind == "speech"]))


def _spans(times_s: Any) -> Spans:
    rows = (times_s * TICK_HZ).round()
    return Spans(zip(rows / TICK_HZ, (rows + 1) / TICK_HZ, strict=True))
