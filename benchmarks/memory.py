"""Peak memory of fits from chunks under a 1 GB cap, as the rows grow tenfold.

Each fit gets a new process. The last one, with absorbed effects, is repeated in memory without
the cap. An optional argument replaces the 20 million rows. Linux only.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

from gridge import GRidge

MEMORY_CAP = 10**9  # bytes
CHUNK_ROW_COUNT = 200_000
# Workers meet firms at random, so nearly every row is a new pair: the worst case for memory.
WORKER_COUNT, FIRM_COUNT = 500_000, 5_000
CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "worker"}}
MODELS = {
    "No effects, HC1": ("y ~ x0 + x1 + x2 + I(center(x0) ** 2) + C(sector)", {"cov_type": "HC1"}),
    "Two sets of effects, clustered": ("y ~ x0 + x1 + x2 | worker + firm", CLUSTERED),
}


def generate_chunks(row_count):
    rng = np.random.default_rng(0)
    for _ in range(row_count // CHUNK_ROW_COUNT):
        worker, firm = rng.integers([[WORKER_COUNT], [FIRM_COUNT]], size=(2, CHUNK_ROW_COUNT))
        effects = np.sin(worker) + np.cos(firm)
        x0, x1, x2, noise = rng.normal(size=(4, CHUNK_ROW_COUNT)) + effects
        columns = {"y": x0 - x1 + noise, "x0": x0, "x1": x1, "x2": x2}
        yield pd.DataFrame(columns | {"worker": worker, "firm": firm, "sector": firm % 8})


def measure_fit(name, row_count, is_chunked):
    """The coefficients with their standard errors, the peak resident MB, and the seconds."""
    (formula, options), start = MODELS[name], time.perf_counter()
    if is_chunked:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        model = GRidge.from_chunks(formula, lambda: generate_chunks(row_count))
    else:
        data = pd.concat(generate_chunks(row_count), ignore_index=True)
        model = GRidge.from_formula(formula, data)
    results = model.fit(**options)
    outputs = np.concatenate([results.params, results.bse])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # Linux counts in KiB
    return outputs, peak, time.perf_counter() - start


def main(row_count):
    cases = [(name, rows, True) for name in MODELS for rows in (row_count // 10, row_count)]
    cases.append((cases[-1][0], row_count, False))
    rule = " ".join("=" * width for width in (30, 10, 7, 7, 7))
    lines, outputs = [rule, f"{'Model':30} {'Rows':>10} {'Source':7} Peak MB Seconds", rule], []
    for name, rows, is_chunked in cases:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            output, peak, seconds = pool.submit(measure_fit, name, rows, is_chunked).result()
        outputs.append(output)
        source = "chunks" if is_chunked else "memory"
        lines.append(f"{name:30} {rows:10,} {source:7} {peak:7,.0f} {seconds:7.1f}")
    difference = np.abs(outputs[-2] / outputs[-1] - 1).max()
    print("\n".join([*lines, rule]))
    print(f"\nChunks and memory differ in params and bse by a relative {difference:.0e} at most.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000_000)
