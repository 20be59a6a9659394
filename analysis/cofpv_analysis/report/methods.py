"""A draft of a paper's methods paragraph: the session's account, in prose."""

from collections import Counter
from collections.abc import Iterator
from statistics import mean

from cofpv_protocol.account.fitness import WHOLE
from cofpv_protocol.messages.setup import TICK_HZ
from cofpv_protocol.result_folder import Ground, Summary

GROUNDS: dict[tuple[Ground, ...], str] = {
    ("speech",): "on the assumption that listeners look at the speaker's face",
    ("labels",): "on labelled looks at known targets",
    ("speech", "labels"): "on the assumption that listeners look at the speaker's face, together with labelled looks",
    (): "on looks that the recording does not hold",
}


def methods_paragraph(account: Summary) -> str:
    parts = _recording, _calibration, _gazee, _errors, _losses
    return " ".join(sentence for part in parts for sentence in part(account))


def _recording(account: Summary) -> Iterator[str]:
    means = (
        "each by a fixed camera that gave their head's pose and their eyes' direction (after Siegfried and Odobez)"
        if _fixed_cameras(account)
        else "each wearing a face camera, a scene camera and a microphone"
    )
    length = _length(account.recorded_s or 0)
    measured = account.measured
    yield f"The gaze of {_count(len(measured), 'participant')} was recorded for {length}, {means}."
    if count := len(account.wearers) - len(measured):
        yield f"No sensor gave any data for {_count(count, 'further participant')}."
    if account.withdrawn:
        yield f"The data of {_count(account.withdrawn, 'further participant')} were withdrawn."
    using = "the whole recording for" if account.hindsight else "only what came before"
    yield f"The session was analysed at {TICK_HZ} Hz with cofpv {account.version}, using {using} each moment."


def _calibration(account: Summary) -> Iterator[str]:
    method, everyone = account.setup.method, len(account.measured)
    calibrated = [wearer for wearer in account.wearers if wearer.calibration.error_deg is not None]
    grounds = Counter(tuple(each for each in wearer.calibrated_on if each != "pause") for wearer in calibrated)
    if grounds:
        ways = ", and ".join(
            GROUNDS[ground] + ("" if count == everyone else f" ({_count(count, 'participant')})")
            for ground, count in grounds.items()
        )
        following = "was updated through the session" if _fixed_cameras(account) else "followed slips of the helmet"
        lead = (
            "Following collective first-person vision (Kumano et al.), gaze"
            if any("speech" in each for each in grounds)
            else "Gaze"
        )
        yield (
            f"{lead} was calibrated {ways}, by a robust fit of a {method.eye_map} eye-to-gaze map that "
            f"{following if method.follow_slip else 'was fixed for the session'}."
        )
    if account.labelled_looks:
        yield f"The calibration used {_count(account.labelled_looks, 'labelled look')}."
    if count := sum("pause" in wearer.calibrated_on for wearer in calibrated):
        yield f"For {_count(count, 'participant')}, it was first found while the recording was paused."
    if count := everyone - len(calibrated):
        yield f"{count} of the participants could not be calibrated." if calibrated else "Nobody could be calibrated."


def _gazee(account: Summary) -> Iterator[str]:
    method = account.setup.method
    if _fixed_cameras(account):
        yield "People and targets were placed by the measured head positions and the stated poses of the cameras."
    else:
        fusion = (
            " and refined by fusing all participants' head poses" if method.fusion else ", without fusion of head poses"
        )
        yield f"Faces were tracked in the scene videos{fusion}."
    unheard = sum(wearer.speech_known < WHOLE for wearer in account.measured)
    if any(wearer.speaking for wearer in account.wearers):
        but = f", but was not known for part or all of the session for {_count(unheard, 'participant')}"
        yield f"Speech was detected from the microphones{but if unheard else ''}."
    else:
        yield "Speech could not be determined." if unheard else "No speech was detected in the microphones."
    threshold = "a threshold that followed its apparent size and the calibration's uncertainty"
    yield (
        "The gazee was the person or target nearest to the gaze, if within "
        f"{f'{method.threshold_deg:g}°' if method.threshold_deg else threshold}. "
        "Two people looking at each other's faces counted as mutual gaze, which need not be eye contact."
    )


def _errors(account: Summary) -> Iterator[str]:
    calibrations = [wearer.calibration for wearer in account.wearers]
    if errors_deg := [each.error_deg for each in calibrations if each.error_deg is not None]:
        least, most = f"{min(errors_deg):.1f}°", f"{max(errors_deg):.1f}°"
        spread = f" (range over participants {least} to {most})" if least != most else ""
        yield f"The estimated gaze error was {mean(errors_deg):.1f}° on each axis{spread}."
    if measured := [
        (*each.accuracy_deg, *each.precision_deg) for each in calibrations if each.accuracy_deg and each.precision_deg
    ]:
        across, up, spread_across, spread_up = (f"{mean(column):.1f}°" for column in zip(*measured, strict=True))
        yield (
            f"On labelled looks held out from the calibration, for {len(measured)} of the participants, accuracy was "
            f"{across} horizontally and {up} vertically, and precision {spread_across} and {spread_up}."
        )


def _losses(account: Summary) -> Iterator[str]:
    unknown = max(1 - account.gaze_known, 0)
    yield f"The gazee was unknown in {unknown:.1%} of the frames, which were excluded from all shares."
    if count := sum(any(each.share < WHOLE for each in wearer.sensors) for wearer in account.measured):
        yield f"For {_count(count, 'participant')}, a sensor covered less than {WHOLE:.0%} of the time."
    if unplaced := [place.name for place in account.places if not place.share]:
        yield f"Looks at {', '.join(unplaced)} could not be measured."
    if count := account.corrections:
        yield f"{_count(count, 'correction')} {'were' if count > 1 else 'was'} made to identities or gazees."
    yield from (finding.text for finding in account.findings if finding.effect != "note")


def _fixed_cameras(account: Summary) -> bool:
    return any(wearer.watched_by for wearer in account.setup.wearers)


def _count(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _length(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    parts = [_count(minutes, "minute")] * bool(minutes) + [_count(seconds, "second")] * bool(seconds or not minutes)
    return " and ".join(parts)
