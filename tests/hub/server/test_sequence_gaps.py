from hypothesis import given
from hypothesis import strategies as st

from cofpv_hub.server.sequence_gaps import MAX_GAPS, Gap, SavedGaps, SequenceGaps
from cofpv_protocol.link.nodes import Mark

NUMBERS = st.integers(-3, 40)


@given(
    st.lists(st.tuples(st.sampled_from(["add", "add", "expect", "give up", "restart"]), NUMBERS, NUMBERS), max_size=40)
)
def test_the_gaps_agree_with_a_plain_set(steps):
    received, had, reached = SequenceGaps(SavedGaps("A", "boot")), set(range(-3, 0)), 0
    received.expect("eyes", 0)
    for step, number, end in steps:
        if step == "add":
            assert received.add("eyes", number) == (number not in had)
            had, reached = had | {number}, max(reached, number + 1)
        elif step == "expect":
            received.expect("eyes", number)
            reached = max(reached, number)
        elif step == "give up":
            received.give_up(Gap("eyes", number, end))
            had |= set(range(number, min(end, reached)))
        else:
            received = SequenceGaps(received.saved())
        missing = set(range(reached)) - had
        assert received.missing == len(missing)
        assert {number for number in range(-3, reached) if received.lacks("eyes", number)} == missing
        assert received.settled() == (Mark("eyes", min(missing, default=reached)),)


def test_gaps_are_bounded_and_those_given_up_are_counted():
    received = SequenceGaps(SavedGaps("A", "boot"))
    for sequence in range(1, 2 * MAX_GAPS + 20, 2):
        received.add("eyes", sequence)
    assert (received.missing, received.given_up) == (MAX_GAPS, 10)
