"""Runs a module with false clocks: `python -m tests.live.false_clocks WALL_S MODULE ARGUMENTS`.

Its wall clock is WALL_S ahead, and if that is not 0 its computer has restarted. At KNOWN_SLEEP it sleeps as a laptop
does, with the monotonic clock standing still. At UNKNOWN_SLEEP all its clocks do, as in a virtual machine.
"""

import runpy
import signal
import sys
import time

KNOWN_SLEEP, UNKNOWN_SLEEP = signal.SIGUSR1, signal.SIGUSR2
SLEEP_S = 1.2

if __name__ == "__main__":
    true_monotonic_ns, true_wall_ns, true_clock_ns = time.monotonic_ns, time.time_ns, time.clock_gettime_ns
    wall_s = float(sys.argv[1])
    boot_ns = true_clock_ns(time.CLOCK_BOOTTIME) if wall_s else 0
    slept_ns = dict.fromkeys((KNOWN_SLEEP, UNKNOWN_SLEEP), 0)

    def sleep(kind, _):
        began_ns = true_monotonic_ns()
        time.sleep(SLEEP_S)
        slept_ns[kind] += true_monotonic_ns() - began_ns

    for kind in slept_ns:
        signal.signal(kind, sleep)
    time.monotonic_ns = lambda: true_monotonic_ns() - sum(slept_ns.values()) - boot_ns
    time.monotonic = lambda: time.monotonic_ns() / 1e9
    time.clock_gettime_ns = lambda clock: true_clock_ns(clock) - slept_ns[UNKNOWN_SLEEP] - boot_ns
    time.time_ns = lambda: true_wall_ns() - slept_ns[UNKNOWN_SLEEP] + round(wall_s * 1e9)
    time.time = lambda: time.time_ns() / 1e9
    sys.argv = sys.argv[2:]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
