"""What is worth restoring of an engine, as a message. Loading one checks all of it, and builds nothing but records."""

from cofpv_hub.engine.roster import Roster
from cofpv_hub.engine.snapshot import pickled
from cofpv_hub.engine.snapshot.records import SavedEngine
from cofpv_protocol import saved
from cofpv_protocol.codec import BadMessage, from_fields
from cofpv_protocol.messages import SECOND_NS, Message
from cofpv_protocol.messages.setup import Snapshot

BUILD = "records 1"  # changes only with a migration: a field that is added needs neither


def save(state: SavedEngine) -> Snapshot:
    return Snapshot(BUILD, saved.pack(state))


def load(message: Message[Snapshot], roster: Roster) -> SavedEngine:
    """Raises BadMessage unless this could be the state of an engine with this roster, at the message's time."""
    build, packed = message.body.build, message.body.state
    try:
        if build == pickled.BUILD:
            state = from_fields(SavedEngine, pickled.fields(packed))
        else:
            saved.require(build == BUILD, "a form that this release of cofpv knows")
            state = saved.unpack(SavedEngine, packed)
        state.check(roster, message.time_ns)
    except ValueError as error:
        raise BadMessage(str(error)) from error
    return state


def passed_over(time_ns: int, why: str) -> str:
    """For the user."""
    return (
        f"The state that was saved at {time_ns / SECOND_NS:.1f} s is passed over, as {why}. Results after that may "
        "differ from the live ones, and lack what was learned during a pause."
    )
