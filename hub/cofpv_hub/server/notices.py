"""Faults that are over in a moment, kept in view long enough for the operator to read them."""

import time

from cofpv_protocol.messages.health import Fault

SHOWN_S = 10.0
MAX_CHARACTERS = 500


class Notices:
    def __init__(self) -> None:
        self._faults: dict[tuple[str, str], tuple[float, Fault]] = {}

    def post(self, wearer: str, problem: str, fix: str, shown_s: float = SHOWN_S) -> None:
        """`problem` should be one of a few fixed texts; the particulars go in `fix`."""
        self._faults[wearer, problem] = time.monotonic() + shown_s, Fault(wearer, problem, fix[:MAX_CHARACTERS])

    def withdraw(self, wearer: str, problem: str) -> None:
        self._faults.pop((wearer, problem), None)

    def current(self) -> list[Fault]:
        self._faults = {name: entry for name, entry in self._faults.items() if entry[0] > time.monotonic()}
        return [fault for _, fault in self._faults.values()]
