"""The session file: who takes part, with which files or devices."""

import unicodedata
from collections import Counter
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from cofpv_protocol.errors import CofpvError
from cofpv_protocol.messages.setup import FixedCamera, Method, Setup, WearerSetup
from cofpv_protocol.session.live import HubSettings
from cofpv_protocol.session.participants import Id, Target, Wearer
from cofpv_protocol.session.table import Table
from cofpv_protocol.session.toml_file import load_toml
from cofpv_protocol.session.watched import Participant, check_room

FILE_NAME = "session.toml"
MAX_WEARERS = 12
MAX_TARGETS = 16


class MethodSettings(Table):
    eye_map: Literal["spherical", "similarity"] = Method.eye_map
    follow_slip: bool = Method.follow_slip
    fusion: bool = Method.fusion
    threshold_deg: float | None = Field(default=None, gt=0, le=90)
    calibrate_from: Literal["speech", "labels", "both"] = Method.calibrate_from


class Session(Table):
    helmets: tuple[Wearer, ...] = Field(default=(), alias="wearer", fail_fast=True)
    participants: tuple[Participant, ...] = Field(default=(), alias="participant", fail_fast=True)
    targets: tuple[Target, ...] = Field(default=(), alias="target", max_length=MAX_TARGETS, fail_fast=True)
    unmeasured: tuple[Id, ...] = ()  # people who took part, and whose own cameras gave nothing
    seating: tuple[Id, ...] = ()
    looks: str | None = None
    vision: Literal["hub", "node"] = "hub"
    hub: HubSettings = HubSettings()
    method: MethodSettings = MethodSettings()
    _path: Path = PrivateAttr(Path(FILE_NAME))

    @property
    def wearers(self) -> tuple[Wearer | Participant, ...]:
        """Everyone whose gaze is measured, with a helmet or without."""
        return (*self.helmets, *self.participants)

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        """Where the session's relative paths start."""
        return self._path.parent

    def wearer(self, name: str) -> Wearer | Participant:
        for wearer in self.wearers:
            if wearer.id.casefold() == unicodedata.normalize("NFC", name).casefold():
                return wearer
        known = ", ".join(wearer.id for wearer in self.wearers)
        raise CofpvError(f'{self.path.name} has no wearer "{name}". Its wearers are {known}.')

    def setup(self, started_unix_ns: int | None = None) -> Setup:
        cameras_m = {each.id.casefold(): each.fixed_camera.position_m for each in self.participants}
        camera = FixedCamera() if self.participants else None
        unmeasured = (WearerSetup(name, watched_by=camera) for name in self.unmeasured)
        return Setup(
            wearers=(*(wearer.setup() for wearer in self.wearers), *unmeasured),
            targets=tuple(target.setup(cameras_m) for target in self.targets),
            seating=self.seating,
            method=Method(**dict(self.method)),
            session_file=str(self.path),
            started_unix_ns=started_unix_ns,
        )

    @field_validator("seating")
    @classmethod
    def _spelt_as_the_ids(cls, seating: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        names = (*(wearer.id for wearer in info.data.get("helmets", ())), *info.data.get("unmeasured", ()))
        ids = {name.casefold(): name for name in names}
        return tuple(ids.get(name.casefold(), name) for name in seating)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [*(wearer.id for wearer in self.wearers), *self.unmeasured] if self.wearers else []
        if self.helmets and self.participants:
            raise ValueError("has both [[wearer]] and [[participant]] tables. Use helmets or fixed cameras, not both.")
        check_room(self.participants, self.targets)
        fewest = 1 if any(target.kind == "robot" or self.participants for target in self.targets) else 2
        if self.participants and not fewest <= len(names) <= MAX_WEARERS:
            raise ValueError(
                f"has {len(names)} [[participant]] tables, and a session takes 2 to {MAX_WEARERS}, or 1 with a target"
            )
        if not fewest <= len(names) <= MAX_WEARERS:
            raise ValueError(
                f"has {len(names)} [[wearer]] tables, and a session takes 2 to {MAX_WEARERS}, or 1 with a robot"
            )
        ids = names + [target.id for target in self.targets]
        for name, count in Counter(name.casefold() for name in ids).items():
            if count > 1:
                written = next(other for other in ids if other.casefold() == name)
                raise ValueError(f'the id "{written}" is used {count} times. Give each its own.')
        for tag, count in Counter(target.tag for target in self.targets if target.tag is not None).items():
            if count > 1:
                raise ValueError(f"tag {tag} is on {count} targets. Give each its own.")
        if self.seating and sorted(self.seating) != sorted(names):
            raise ValueError(f"seating must name every wearer once: {', '.join(names)}")
        return self


def load_session(path: Path) -> Session:
    """Read a session from its folder or its file."""
    path = (path / FILE_NAME if path.is_dir() else path).absolute()
    way_out = f"Give a folder with a {FILE_NAME}; `cofpv init` writes one."
    if misnamed := [
        other.name for other in path.parent.glob("[Ss]ession.toml*") if other.name != path.name == FILE_NAME
    ]:
        way_out = f"Rename {misnamed[0]} to {FILE_NAME}, if that is it."
    session = load_toml(Session, path, if_absent=way_out)
    session._path = path
    return session
