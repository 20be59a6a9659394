import pickle
import struct

from cofpv_calib.lens import Lens
from cofpv_hub.engine.cast import Cast
from cofpv_hub.engine.scenes import Scenes
from cofpv_protocol.messages.measurements import Scene, TrackedFace
from cofpv_sim.scenario import Scenario
from cofpv_sim.world import World

STILL = (0.0, 0.0, 0.0, 1.0)
PARTNER = TrackedFace(1, 640.0, 360.0, 70.0)


def pair():
    scenes = Scenes(Cast(World(Scenario(people=2, seconds=1)).setup()), None)
    for view in scenes.views:
        view.lens = Lens.from_fov("equidistant", 120, 1280, 720)
    return scenes


def show(scenes, times_s, *faces):
    return [scenes.see(wearer, time_s, Scene(STILL, True, faces)) for time_s in times_s for wearer in (0, 1)]


def test_no_moment_of_a_pause_is_left_and_names_go_on():
    scenes, paused_s = pair(), [10.0137 + step / 7 for step in range(40)]
    show(scenes, paused_s[:20], PARTNER)
    show(scenes, paused_s[20:], PARTNER, TrackedFace(2, 200.0, 360.0, 60.0))
    show(scenes, [20.0, 20.1])
    assert all(scenes.room.placed)

    def left():
        state = pickle.dumps(scenes)
        return [time_s for time_s in paused_s if any(struct.pack(f"{order}d", time_s) in state for order in "<>")]

    assert left()
    scenes.forget(10.0)
    assert not left()
    assert [list(view.identity.tracks) for view in scenes.views] == [[1], [1]]
    assert scenes.views[0].identity.tracks[1].place == (0, 0, 0)
    assert [faces.faces[0].person for faces in show(scenes, [20.2], PARTNER)] == ["B", "A"]
    assert not scenes.views[0].identity.tracks[1].displaced
