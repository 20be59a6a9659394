"""Publishes Health, and tells the operator's terminal when a fault comes or goes."""

import logging
from collections.abc import Collection
from pathlib import Path

from cofpv_hub.server.gauges import LOW_DISK_GB
from cofpv_hub.server.helmet import Helmet
from cofpv_hub.server.notices import Notices
from cofpv_hub.server.recorder import Recorder
from cofpv_nodes.node.vitals import disk_free_gb
from cofpv_protocol.link.gate import Gate
from cofpv_protocol.messages.health import Fault, Health

log = logging.getLogger(__name__)


class HealthReporter:
    def __init__(
        self, out: Path, gate: Gate, recorder: Recorder, notices: Notices, helmets: Collection[Helmet]
    ) -> None:
        self._out, self._gate, self._recorder, self._notices, self._helmets = out, gate, recorder, notices, helmets
        self._refused = 0
        self._shown: set[tuple[str, str]] = set()
        self._connected: set[str] = set()

    def report(self, now_ns: int) -> None:
        for helmet in self._helmets:
            helmet.note_losses()
        if self._gate.refused > self._refused:
            self._refused = self._gate.refused
            self._notices.post("", "something was refused", f"The latest is {self._gate.last_refusal}")
        readings = [each.gauges.read(each.connected, each.clock, each.received.missing) for each in self._helmets]
        faults = [*self._notices.current(), *(fault for _, faults in readings for fault in faults)]
        faults += self._recorder.sensor_faults
        if (free_gb := disk_free_gb(self._out)) < LOW_DISK_GB:
            faults.insert(0, Fault("", "the hub's disk is nearly full", f"Free some space where {self._out} is."))
        helmets = tuple(health for health, _ in readings)
        self._recorder.announce(
            now_ns, Health(helmets, tuple(faults), not self._recorder.paused, free_gb, self._refused)
        )
        self._log(faults, {health.wearer for health in helmets if health.connected})

    def _log(self, faults: list[Fault], connected: set[str]) -> None:
        for wearer in sorted(connected - self._connected):
            log.info("%s: connected", wearer)
        for fault in faults:
            if (fault.wearer, fault.problem) not in self._shown:
                log.warning("%s%s. %s", f"{fault.wearer}: " if fault.wearer else "", fault.problem, fault.fix)
        self._shown, self._connected = {(fault.wearer, fault.problem) for fault in faults}, connected
