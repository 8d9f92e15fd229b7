"""The measurement of time and peak memory, for all benchmarks."""

import time
import tracemalloc

import numpy as np

ROUND_COUNT = 3
# In each round, a function is repeated until it has used this many seconds.
MIN_ROUND_SECONDS = 0.4
# A function that has used this many seconds is not run in further rounds.
MAX_SECONDS = 3
# Lets the BLAS threads of the previous function stop spinning.
PAUSE_SECONDS = 0.2


def measure_seconds(functions, round_count=ROUND_COUNT):
    """Each one's best time. They alternate, so that a load on the machine affects them all."""
    best, elapsed = np.full(len(functions), np.inf), np.zeros(len(functions))
    for _ in range(round_count):
        for index, function in enumerate(functions):
            if elapsed[index] > MAX_SECONDS:
                continue
            time.sleep(PAUSE_SECONDS)
            durations = []
            while sum(durations) < MIN_ROUND_SECONDS:
                start = time.perf_counter()
                function()
                durations.append(time.perf_counter() - start)
            best[index] = min(best[index], *durations)
            elapsed[index] += sum(durations)
    return best


def measure_peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
