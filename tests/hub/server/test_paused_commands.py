"""The hub's recorder and a real engine, with no clock: what an analysis knows of commands given in a pause."""

import math
from contextlib import closing
from dataclasses import replace

from cofpv_hub import feeds
from cofpv_hub.engine import Engine
from cofpv_hub.server.client_api import ClientApi
from cofpv_hub.server.notices import Notices
from cofpv_hub.server.recorder import Recorder
from cofpv_protocol.link.clients import NOW
from cofpv_protocol.link.gate import Gate
from cofpv_protocol.messages import HUB, SECOND_NS
from cofpv_protocol.messages.commands import CorrectGazee, ExcludePhase, NameFace, PlaceTarget, SetRecording
from cofpv_protocol.messages.results import Faces, Poses, Refusal
from cofpv_protocol.messages.setup import Stop, TargetSetup
from cofpv_protocol.recording import Recording, RecordingWriter
from tests.live.lab import Lab, conversation

RESUMED_S = 10


def lamp_from_a_m(poses):
    places_m = {pose.id: pose.position_m for pose in poses.poses}
    return [math.dist(places_m["lamp"], places_m[wearer]) for wearer in "ABC"]


def test_an_analysis_knows_what_was_placed_named_excluded_and_corrected_before_recording_began(tmp_path):
    with Lab(tmp_path, "ABC") as lab, closing(Gate(lab.session.hub, lab.folder)) as gate:
        setup = replace(lab.session.setup(1), targets=(TargetSetup("lamp"),), seating=("A", "B", "C"))
        clients, writer = ClientApi(gate, setup, lambda: 0), RecordingWriter(tmp_path / "session.mcap")
        recorder, commanded = Recorder(clients, writer, Notices()), False
        recorder.tell(0, setup)
        recorder.obey(SetRecording(False), NOW, 0)
        for message in feeds.on_session_time(each for each in conversation(3) if each.time_ns < 22 * SECOND_NS):
            if message.source != HUB:
                recorder.measured(message, message.time_ns, fresh=True)
            elif not isinstance(message.body, Stop):
                recorder.tell(message.time_ns, message.body)
            if message.time_ns >= RESUMED_S * SECOND_NS and not commanded:
                commanded, face = (
                    True,
                    next(face for face in clients.latest(Faces, "A").faces if face.track is not None),
                )
                for command in (
                    PlaceTarget("lamp", "A", face.x_px, face.y_px + 60, 2.5),
                    NameFace("A", face.person, at_px=(face.x_px, face.y_px)),
                    ExcludePhase("rest"),
                    CorrectGazee("A", 5 * SECOND_NS, 15 * SECOND_NS, "B"),
                    SetRecording(True),
                ):
                    assert isinstance(recorder.obey(command, NOW, resumed_ns := message.time_ns), int)
        writer.close()

    engine, inputs = Engine(setup), list(feeds.with_hindsight(Recording(writer.path), []))
    said = [result.body for message in inputs for result in engine.feed(message)]
    told = [message.body for message in inputs if message.source == HUB]
    assert {ExcludePhase("rest"), NameFace("A", face.person, face.track)} < set(told)
    assert [each for each in told if isinstance(each, CorrectGazee)] == [
        CorrectGazee("A", resumed_ns, 15 * SECOND_NS, "B")
    ]
    assert not [each for each in said if isinstance(each, Refusal)]
    analysed = [each for each in said if isinstance(each, Poses)][-1]
    assert math.dist(lamp_from_a_m(analysed), lamp_from_a_m(clients.latest(Poses))) < 0.15
