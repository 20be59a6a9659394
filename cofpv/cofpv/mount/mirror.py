"""Whether one of a helmet's two cameras is mirrored, from a few seconds in which its wearer turned their head."""

from collections.abc import Iterable

import numpy as np

from cofpv_hub.engine.sensor_check.evidence import PLAIN_NATS
from cofpv_hub.engine.sensor_check.turns import MOVE_STEPS, STEP_S, Movements
from cofpv_protocol.messages import SECOND_NS
from cofpv_protocol.messages.measurements import Eyes, Measurement, Scene

BLOCK_MOVES = 7  # about a second, so that a short trial can be plain


def one_is_mirrored(measured: Iterable[tuple[int, Measurement]]) -> bool:
    movements, times_s = Movements(1), []
    for time_ns, body in measured:
        times_s.append(time_ns / SECOND_NS)
        if isinstance(body, Eyes):
            movements.see_eyes(0, times_s[-1], body)
        elif isinstance(body, Scene):
            movements.see_head(0, times_s[-1], body)
    starts_s = np.arange(min(times_s, default=0), max(times_s, default=0), BLOCK_MOVES * MOVE_STEPS * STEP_S)
    blocks = np.reshape([movements.counter_rotation(start_s, BLOCK_MOVES) for start_s in starts_s], (-1, 2))
    turns, same = blocks.sum(0)
    return bool(turns > 0 and same <= -PLAIN_NATS)
