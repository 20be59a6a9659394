"""This computer's other clocks, which show what the monotonic clock misses: on Linux and macOS it stops in a sleep."""

import sys
import time
from collections.abc import Callable

from cofpv_protocol.clock import STEP_NS


def since_boot_ns() -> int:
    """A clock that nobody can set, and that runs on through a sleep."""
    if sys.platform == "linux":
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    if sys.platform == "darwin":
        return time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW)
    return time.monotonic_ns()


class Jumps:
    """Watches another clock against the monotonic one."""

    def __init__(self, other_ns: Callable[[], int]) -> None:
        self._other_ns = other_ns
        self._least_ns, self._most_ns = self._lead_ns()

    def since_last_ns(self) -> int:
        """How far it has jumped ahead since the last call, or back; 0 while the two only drift."""
        least_ns, most_ns = self._lead_ns()
        ahead_ns, back_ns = least_ns - self._most_ns, most_ns - self._least_ns
        self._least_ns, self._most_ns = least_ns, most_ns
        return ahead_ns if ahead_ns > STEP_NS else back_ns if back_ns < -STEP_NS else 0

    def _lead_ns(self) -> tuple[int, int]:
        """Bounds, as this process can be held up between any two readings."""
        before_ns, other_ns, after_ns = time.monotonic_ns(), self._other_ns(), time.monotonic_ns()
        return other_ns - after_ns, other_ns - before_ns
