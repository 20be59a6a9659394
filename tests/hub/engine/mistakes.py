"""Sensors that were exchanged or mirrored, made from the measurements of a correct session."""

from dataclasses import dataclass, field, replace

from scipy.spatial.transform import Rotation

from cofpv_hub.wiring import Wiring
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.measurements import AudioPower, Eyes, Scene, SceneLens

SENSORS = {Eyes: "face", Scene: "scene", SceneLens: "scene", AudioPower: "audio"}


@dataclass
class Mistake:
    """Alters messages. `face="ABC"` sends A's face camera in as B's, B's as C's, and C's as A's."""

    face: str = ""
    scene: str = ""
    audio: str = ""
    mirrored_face: str = ""  # whose, before any exchange
    mirrored_scene: str = ""
    from_s: float = 0.0
    widths_px: dict = field(default_factory=dict)

    def source(self, sensor, wearer):
        ring = getattr(self, sensor)
        return ring[(ring.index(wearer) + 1) % len(ring)] if wearer in ring else wearer

    def wiring(self, ids):
        """What the check should find."""
        sources = [[ids.index(self.source(sensor, name)) for name in ids] for sensor in ("face", "scene", "audio")]
        faces, scenes = (
            sorted(sources[at][ids.index(name)] for name in names)
            for at, names in enumerate((self.mirrored_face, self.mirrored_scene))
        )
        return Wiring(*map(tuple, (*sources, faces, scenes)))

    def __call__(self, message):
        body, wearer = message.body, message.source
        if isinstance(body, SceneLens):
            self.widths_px[wearer] = body.width_px
        if type(body) not in SENSORS or message.time_ns < self.from_s * SECOND_NS:
            return message
        if isinstance(body, Eyes) and wearer in self.mirrored_face:
            direction = body.direction and (-body.direction[0], body.direction[1])
            body = replace(body, direction=direction, slip_m=(-body.slip_m[0], body.slip_m[1]))
        if isinstance(body, Scene) and wearer in self.mirrored_scene:
            seen = Rotation.from_quat(body.orientation).as_matrix() * [[1, -1, -1], [-1, 1, 1], [-1, 1, 1]]
            last_px = self.widths_px[wearer] - 1
            faces = tuple(replace(f, x_px=last_px - f.x_px, yaw_rad=f.yaw_rad and -f.yaw_rad) for f in body.faces)
            body = Scene(tuple(Rotation.from_matrix(seen).as_quat().tolist()), body.steady, faces)
        source = self.source(SENSORS[type(body)], wearer)
        return message if source == wearer and body is message.body else replace(message, source=source, body=body)
