"""The engine: a deterministic function of the messages that it is fed, with no socket, clock, thread or file."""

from cofpv_hub.engine.core import Engine
from cofpv_hub.engine.hindsight import Hindsight
from cofpv_hub.engine.loading import warm_up

__all__ = ["Engine", "Hindsight", "warm_up"]
