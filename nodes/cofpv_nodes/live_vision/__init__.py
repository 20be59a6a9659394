"""Vision on live frames, in worker processes. The hub uses this, and so does a node that runs its own vision."""

from cofpv_nodes.live_vision.jobs import Begin, Checkpoint, Job, Outcome, Side
from cofpv_nodes.live_vision.worker import VisionWorker, vision_fork_server, wait_until_ready

__all__ = ["Begin", "Checkpoint", "Job", "Outcome", "Side", "VisionWorker", "vision_fork_server", "wait_until_ready"]
