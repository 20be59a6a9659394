"""The session file's `[[wearer]]` and `[[target]]` tables."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from cofpv_protocol.messages import HUB, Vector
from cofpv_protocol.messages.results import AWAY, UNKNOWN
from cofpv_protocol.messages.setup import TargetSetup, WearerSetup
from cofpv_protocol.session.table import Table

MAX_ID_CHARACTERS = 64
USUAL_RATE_HZ = 30  # asked of a camera unless its fps is stated
MAX_OFFSET_S = 24 * 3600
MAX_DRIFT_PPM = 50_000
MAX_ROOM_M = 50  # a larger number is more likely in cm or mm

Side = Literal["face", "scene"]
Sensor = Literal["face", "scene", "audio"]
SENSORS: tuple[Sensor, ...] = ("face", "scene", "audio")


def usable_id(text: str) -> str:
    name = unicodedata.normalize("NFC", text.strip()[: 10 * MAX_ID_CHARACTERS])
    if not 0 < len(name) <= MAX_ID_CHARACTERS or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError(f"an id has 1 to {MAX_ID_CHARACTERS} characters, on one line")
    if name.lower() in (AWAY, UNKNOWN, HUB):
        raise ValueError(f'"{name}" has a meaning of its own in the results; choose another id')
    return name


def _usable_media(media: object) -> object:
    names = media if isinstance(media, list | tuple) else [media]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError("takes a file or a device in quotes, or a list of a recording's chapters")
    if any(unicodedata.category(letter) == "Cc" for name in names for letter in str(name)):
        raise ValueError("a backslash in double quotes starts an escape, such as \\t. Put the path in single quotes.")
    return media


def _size(text: object) -> object:
    if not isinstance(text, str):
        return text
    if not (size := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)):
        raise ValueError('a size is a width and a height in pixels, as in "1280x720"')
    return size.groups()


def _control(value: object, check: ValidatorFunctionWrapHandler) -> object:
    try:
        return check(value)
    except ValidationError as error:
        raise ValueError(f'takes "auto", "lock" or a number. {error.errors()[-1]["msg"]}.') from error


Id = Annotated[str, AfterValidator(usable_id)]
# A file, the chapters of one recording in order, or a device.
Media = Annotated[str | tuple[str, ...], BeforeValidator(_usable_media)]
Metres = Annotated[float, Field(ge=-MAX_ROOM_M, le=MAX_ROOM_M)]
Place = tuple[Metres, Metres, Metres]
Pixels = Annotated[int, Field(ge=16, le=8192)]
Size = Annotated[tuple[Pixels, Pixels], BeforeValidator(_size)]
Offset = Annotated[float, Field(ge=-MAX_OFFSET_S, le=MAX_OFFSET_S)]
Drift = Annotated[float, Field(ge=-MAX_DRIFT_PPM, le=MAX_DRIFT_PPM)]
Rate = Annotated[float, Field(ge=1, le=1000)]
Delay = Annotated[float, Field(ge=0, le=2)]
Codec = Literal["h264", "hevc", "mjpeg", "raw"]
Rotation = Literal[0, 90, 180, 270]
Milliseconds = Annotated[float, Field(gt=0, le=1000)]
Exposure = Annotated[Literal["auto", "lock"] | Milliseconds, WrapValidator(_control)]
FocusStep = Annotated[int, Field(ge=0, lt=2**31)]  # on the camera's own scale
Focus = Annotated[Literal["auto", "lock"] | FocusStep, WrapValidator(_control)]


@dataclass(frozen=True)
class CameraSettings:
    """A wearer's keys for one camera, without their `face_` or `scene_`."""

    media: Media
    fps: float | None = None
    size: tuple[int, int] | None = None
    codec: Codec | None = None
    delay_s: float = 0.0
    rotation_deg: int | None = None  # clockwise, to stand the picture upright
    exposure: Exposure = "auto"
    focus: Focus = "auto"

    @property
    def quarter_turns(self) -> int | None:
        """The stated rotation, anticlockwise as pictures count it."""
        return None if self.rotation_deg is None else -self.rotation_deg // 90 % 4


class Person(Table):
    """Anyone whose gaze is measured, from a camera that shows their face."""

    table: ClassVar[str]
    sides: ClassVar[tuple[Side, ...]]  # their cameras. The last is the one to watch a session by

    id: Id
    face: Media
    audio: Media | None = None
    audio_channel: int | None = Field(default=None, ge=1)
    face_offset_s: Offset | None = None
    audio_offset_s: Offset | None = None
    face_drift_ppm: Drift = 0.0
    audio_drift_ppm: Drift = 0.0
    face_fps: Rate | None = None
    face_size: Size | None = None
    face_codec: Codec | None = None
    face_delay_s: Delay = 0.0
    face_rotation_deg: Rotation | None = None
    face_exposure: Exposure = "auto"
    face_focus: Focus = "auto"
    vision: Literal["hub", "node"] | None = None

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        return (*self.sides, "audio")

    def camera(self, side: Side) -> CameraSettings:
        keys = ("fps", "size", "codec", "delay_s", "rotation_deg", "exposure", "focus")
        return CameraSettings(getattr(self, side), **{key: getattr(self, f"{side}_{key}") for key in keys})

    def optics(self, side: Side) -> tuple[str, float | None]:
        """The lens, as a model or a file, and the field of view. A helmet's face camera has neither."""
        return getattr(self, f"{side}_lens"), getattr(self, f"{side}_fov_deg")

    def stated_timing(self, sensor: Sensor) -> tuple[float | None, float]:
        """The sensor's offset in seconds, if that is stated, and the session seconds in one of its own."""
        return getattr(self, f"{sensor}_offset_s"), 1 + getattr(self, f"{sensor}_drift_ppm") / 1e6

    @model_validator(mode="after")
    def _drift_has_offset(self) -> Self:
        for sensor in self.sensors:
            offset_s, rate = self.stated_timing(sensor)
            if rate != 1 and offset_s is None:
                raise ValueError(f"{sensor}_drift_ppm needs {sensor}_offset_s. Leave both out to align by sound.")
        return self


class Wearer(Person):
    table: ClassVar[str] = "wearer"
    sides: ClassVar[tuple[Side, ...]] = ("face", "scene")

    scene: Media
    scene_fov_deg: float | None = Field(default=None, gt=10, le=220)
    scene_lens: str = "equidistant"
    scene_camera_m: Vector = WearerSetup.scene_camera_m
    scene_offset_s: Offset | None = None
    scene_drift_ppm: Drift = 0.0
    scene_fps: Rate | None = None
    scene_size: Size | None = None
    scene_codec: Codec | None = None
    scene_delay_s: Delay = 0.0
    scene_rotation_deg: Rotation | None = None
    scene_exposure: Exposure = "auto"
    scene_focus: Focus = "auto"

    def setup(self) -> WearerSetup:
        sound_in = next((side for side in self.sides if (self.audio or self.face) == self.camera(side).media), None)
        return WearerSetup(self.id, self.scene_camera_m, sound_in=sound_in)


class Target(Table):
    id: Id
    kind: Literal["robot", "screen", "object"] = "object"
    size_m: float = Field(default=TargetSetup.size_m, gt=0, le=10)
    tag: int | None = Field(default=None, ge=0, lt=50)
    tag_size_m: float = Field(default=TargetSetup.tag_size_m, gt=0, le=2)
    offset_m: Vector = TargetSetup.offset_m
    position_m: Place | None = None
    camera: Id | None = None  # it is where this participant's camera is

    def setup(self, cameras_m: Mapping[str, Vector]) -> TargetSetup:
        """`cameras_m` has the fixed cameras' places, by their participants' ids, casefolded."""
        setup = TargetSetup(**self.model_dump(exclude={"camera"}))
        return replace(setup, position_m=cameras_m[self.camera.casefold()]) if self.camera else setup
