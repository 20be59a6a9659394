"""Whether a wearer's data is fit to use, and what bears on the whole session: the account's conclusions, in words."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from cofpv_protocol.result_folder import Coverage, Fitness, Summary, WearerQuality

WHOLE = 0.9  # of the recorded time: cameras are started and stopped by hand, a few seconds apart
GOOD_KNOWN, USABLE_KNOWN = 0.8, 0.25  # of the recorded time with a known gazee
GOOD_ERROR_DEG = 3.0  # less than a head's radius at 2 m
USABLE_ERROR_DEG = 5.0  # beyond this a gazee is a guess
NOTED_GAP_S = 10.0  # a longer one is told, however long the session
NAMED_GAPS = 3
SENSOR_WORDS = {"face": "face camera", "scene": "scene camera", "audio": "microphone"}

Reason = tuple[Fitness, str]


def judged(summary: Summary, deaf: set[str], indistinct: set[str], speakers: set[str]) -> Summary:
    """`deaf` have microphones that gave only noise, and `indistinct` voices that could not be told apart."""
    wearers = []
    for wearer in summary.wearers:
        reasons = [
            *_of_findings(summary, wearer.id),
            *_of_sensors(summary, wearer, wearer.id in deaf),
            *_of_calibration(wearer),
        ]
        if wearer.id in indistinct and wearer.speech_known < WHOLE:
            part = f" for {1 - wearer.speech_known:.0%} of the time" if wearer.speech_known else ""
            reasons.append(("limited", f"The microphones could not tell the voices apart, so speech is unknown{part}."))
            if not wearer.speech_known and "speech" in wearer.calibrated_on:
                reasons.append(("limited", "The calibration rests on guesses at who spoke, and may be wrong."))
        if not summary.away_known:
            reasons.append(("limited", "Looks at a withdrawn wearer cannot be told from looks away."))
        reasons.sort(key=lambda reason: get_args(Fitness).index(reason[0]), reverse=True)
        fitness = reasons[0][0] if reasons else "good"
        wearers.append(replace(wearer, fitness=fitness, reasons=tuple(text for _, text in reasons)))
    return replace(summary, wearers=tuple(wearers), warnings=tuple(_warnings(summary, speakers)))


def _of_findings(summary: Summary, wearer: str) -> Iterator[Reason]:
    for finding in summary.findings:
        if finding.effect in ("doubt", "unusable") and wearer in (finding.wearers or (wearer,)):
            yield "unusable" if finding.effect == "unusable" else "limited", finding.text


def _of_sensors(summary: Summary, wearer: WearerQuality, deaf: bool) -> Iterator[Reason]:
    if not deaf and wearer not in summary.measured:
        yield "unusable", "Never joined: no sensor gave anything." if summary.recorded_s else "Nothing was recorded."
        return
    fixed = any(each.watched_by for each in summary.setup.wearers if each.id == wearer.id)
    lacking: dict[tuple[Fitness, str], list[str]] = {}  # sensors that failed together are named together
    for sensor in wearer.sensors:
        if sensor.name == "audio" and deaf:
            yield "limited", "The microphone gave only steady noise while others spoke, so speech is unknown."
        elif sensor.share < WHOLE or any(end_s - start_s > NOTED_GAP_S for start_s, end_s in sensor.gaps_s):
            name = "camera" if fixed and sensor.name == "face" else SENSOR_WORDS[sensor.name]
            lacking.setdefault(("limited" if sensor.share < WHOLE else "good", _when(sensor)), []).append(name)
    for (grade, when), (*others, last) in lacking.items():
        names = f"{', '.join(others)} and {last}" if others else last
        so = f", so speech is unknown{' then' * bool(when)}" if last == SENSOR_WORDS["audio"] else ""
        yield grade, f"The {names} gave nothing{when}{so}."
    filmed = next((sensor.share for sensor in wearer.sensors if sensor.name == "face"), 1.0)
    if wearer.eyes_found < WHOLE * filmed:
        yield "limited", f"The eyes were found in only {wearer.eyes_found / filmed:.0%} of the frames."


def _of_calibration(wearer: WearerQuality) -> Iterator[Reason]:
    calibration = wearer.calibration
    if calibration.error_deg is None:
        if not wearer.sensors or any(sensor.share for sensor in wearer.sensors):
            yield "unusable", f"Never calibrated: {calibration.missing.removesuffix('.') or 'needs more time'}."
        return
    if wearer.gaze_known < GOOD_KNOWN:
        cause = f", and calibrated for {wearer.calibrated:.0%}" if wearer.calibrated < WHOLE else ""
        grade: Fitness = "limited" if wearer.gaze_known >= USABLE_KNOWN else "unusable"
        yield grade, f"The gazee is known for only {wearer.gaze_known:.0%} of the time{cause}."
    for kind, error_deg in (("estimated", calibration.error_deg), ("measured", max(calibration.accuracy_deg or (0,)))):
        if error_deg > GOOD_ERROR_DEG:
            yield "limited" if error_deg <= USABLE_ERROR_DEG else "unusable", f"The {kind} error is {error_deg:.1f}°."


def _warnings(summary: Summary, speakers: set[str]) -> Iterator[str]:
    setup = summary.setup
    if not speakers & {wearer.id for wearer in summary.wearers}:
        heard = any(wearer.speech_known for wearer in summary.wearers)
        yield (
            "No speech was detected in any microphone. If people spoke, check the sound."
            if heard
            else "Who spoke is unknown throughout, so there are no figures for speaking, listening or turns."
        )
    things = {target.id: target for target in setup.targets if target.kind != "removed"}
    helmets = bool(summary.measured) and not any(wearer.watched_by for wearer in setup.wearers)
    for place in summary.places:
        name, thing = place.name, things.get(place.name)
        if thing is None:
            if not place.share:
                way_out = f" State `seating`, or name {name}'s face in corrections.toml." * helmets
                yield (
                    f"{name} was never seen or placed, so looks at {name} are unknown. "
                    f"Any that there were make the other shares too high.{way_out}"
                )
        elif not place.share:
            cause = (
                "has no tag and was never placed" if thing.tag is None else f"was never found by its tag {thing.tag}"
            )
            yield f"{name} {cause}, so its share is unknown. Any looks at it count as away."
        elif place.share < WHOLE:
            yield f"The place of {name} was not known{_when(place)}. Looks at it then count as away."
    for robot in (target.id for target in setup.targets if target.kind == "robot"):
        if robot not in speakers:
            yield f"The robot {robot} reported no speech."
        if robot not in summary.robots_with_gaze:
            yield f"The robot {robot} never reported its gaze, so mutual gaze with it is unknown."
    if count := summary.withdrawn:
        who = f"{count} wearer{'s were' if count > 1 else ' was'} withdrawn"
        yield f"{who}. Their speech is gone, so the time in which the others listened to them counts as silence."
    yield from (each.text for each in summary.findings if each.effect in ("doubt", "unusable") and not each.wearers)


def _when(coverage: Coverage) -> str:
    if not coverage.share:
        return ""
    longest = sorted(sorted(coverage.gaps_s, key=lambda gap: gap[0] - gap[1])[:NAMED_GAPS])
    gaps = [f"{start_s:.0f} s to {end_s:.0f} s" for start_s, end_s in longest]
    gaps += [f"{len(coverage.gaps_s) - NAMED_GAPS} more gaps"] * (len(coverage.gaps_s) > NAMED_GAPS)
    share = f"{1 - coverage.share:.0%}" if coverage.share < 0.99 else "under 1%"
    return f" for {share} of the time" + (f" ({', '.join(gaps)})" if gaps else "")
