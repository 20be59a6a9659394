import random

from cofpv_protocol.account.sensors import Microphone
from cofpv_protocol.account.spans import Spans


def test_spans_behave_as_the_sets_of_moments_that_they_cover():
    chance = random.Random(0)
    for _ in range(300):
        drawn = [[(start := chance.randrange(30), start + chance.randrange(6)) for _ in range(5)] for _ in "ab"]
        first, second = map(Spans, drawn)
        ones, others = ({moment for span in spans for moment in range(*span)} for spans in drawn)
        for spans, moments in ((first, ones), (first - second, ones - others), (first & second, ones & others)):
            assert {moment for moment in range(40) if moment in spans} == moments
            assert spans.seconds == len(moments) and all(start < end for start, end in spans)


def test_silence_is_heard_behind_a_noise_gate_and_not_from_a_muted_microphone():
    gated, muted = Microphone(), Microphone()
    for tenth in range(1, 300):
        gated.add(tenth / 10, (1e-3 * (tenth < 150 and tenth % 20 < 10),) * 10)
        muted.add(tenth / 10, (1e-3 * (tenth < 150),) * 10)
    assert 25 in gated.heard and 14 in muted.heard and 25 not in muted.heard
