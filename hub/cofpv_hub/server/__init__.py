"""The live hub: sockets, clocks, processes and files around the engine. docs/live.md describes what it promises."""

from cofpv_hub.server.companions import Companion, usual_companions
from cofpv_hub.server.hub import Hub, run_hub
from cofpv_hub.server.local_run import replay_live, run_locally
from cofpv_hub.server.paced import paced
from cofpv_hub.server.tabulator import read_summary
from cofpv_protocol.link.gate import on_free_ports

__all__ = [
    "Companion",
    "Hub",
    "on_free_ports",
    "paced",
    "read_summary",
    "replay_live",
    "run_hub",
    "run_locally",
    "usual_companions",
]
