"""A user's corrections of who is who and of gazees. They lie beside the session, so every new analysis applies them."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from cofpv_protocol.errors import CofpvError
from cofpv_protocol.labels import find_id
from cofpv_protocol.labels.label import MAX_TIME_S
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.commands import CorrectGazee, NameFace
from cofpv_protocol.messages.results import AWAY, UNKNOWN
from cofpv_protocol.messages.setup import Setup
from cofpv_protocol.session.table import Table
from cofpv_protocol.session.toml_file import load_toml

FILE_NAME = "corrections.toml"
MAX_PX = 20_000  # wider than any camera's picture

Seconds = Annotated[float, Field(ge=0, le=MAX_TIME_S)]
Pixels = Annotated[float, Field(ge=0, le=MAX_PX)]


class _Face(Table):
    """A face is picked by time and pixel, because track numbers differ from one analysis to the next."""

    wearer: str
    time_s: Seconds
    x_px: Pixels
    y_px: Pixels
    person: str | None = None
    bystander: bool = False

    @model_validator(mode="after")
    def _one_answer(self) -> Self:
        if self.bystander == (self.person is not None):
            raise ValueError('give either person = "ID" or bystander = true')
        return self

    def command(self, wearer: str, others: list[str]) -> tuple[int, NameFace]:
        person = None if self.person is None else find_id(self.person, others)
        return round(self.time_s * SECOND_NS), NameFace(wearer, person, at_px=(self.x_px, self.y_px))


class _Gazee(Table):
    wearer: str
    start_s: Seconds
    end_s: Seconds
    gazee: str

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must be after start_s")
        return self

    def command(self, wearer: str, others: list[str]) -> tuple[int, CorrectGazee]:
        start_ns, end_ns = round(self.start_s * SECOND_NS), round(self.end_s * SECOND_NS)
        # The engine must know of a span before it begins.
        return 0, CorrectGazee(wearer, start_ns, end_ns, find_id(self.gazee, [*others, AWAY, UNKNOWN]))


class _Corrections(Table):
    face: tuple[_Face, ...] = Field(default=(), fail_fast=True)
    gazee: tuple[_Gazee, ...] = Field(default=(), fail_fast=True)


def load_corrections(folder: Path, setup: Setup) -> list[tuple[int, NameFace | CorrectGazee]]:
    """The commands that the folder's corrections stand for, in the order of the session times at which to feed them."""
    path = next((path for path in sorted(folder.glob("*")) if path.name.lower() == FILE_NAME), None)
    if path is None:
        return []
    corrections = load_toml(_Corrections, path)
    wearers = [wearer.id for wearer in setup.wearers]
    ids = wearers + [target.id for target in setup.targets]
    commands: list[tuple[int, NameFace | CorrectGazee]] = []
    for name, tables in corrections:
        for number, table in enumerate(tables, 1):
            try:
                wearer = find_id(table.wearer, wearers)
                commands.append(table.command(wearer, [other for other in ids if other != wearer]))
            except CofpvError as error:
                raise CofpvError(f"{path.name}: {name} {number}: {error}") from error
    return sorted(commands, key=lambda command: command[0])
