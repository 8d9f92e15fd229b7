"""The sum of kernel[|t_i - t_j|] s_i s_j' over all pairs of scores at integer positions t."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import fft, sparse

from gridge.numerics.arrays import Array

# Up to this many earlier rows within reach of a row, a banded product is faster than the FFT.
MAX_BANDWIDTH = 24


def sum_lagged_products(kernel: Array, positions: Array, blocks: Iterable[Array]) -> Array:
    """``blocks`` hold the scores' rows in the order of ``positions``, which strictly increase."""
    kernel = kernel[: positions[-1] - positions[0] + 1].copy()
    kernel[0] /= 2  # restored when the transpose is added
    lag_count = len(kernel) - 1
    total: Any = 0.0
    history: list[Array] = []
    stop = 0
    for scores in _merge_blocks(blocks, lag_count):
        extended = np.concatenate([*history, scores])
        stop += len(scores)
        times = positions[stop - len(extended) : stop]
        total += scores.T @ _filter_scores(kernel, times, extended)[-len(scores) :]
        history = [extended[np.searchsorted(times, times[-1] - lag_count, "right") :]]
    return total + total.T


def _merge_blocks(blocks: Iterable[Array], min_row_count: int) -> Iterator[Array]:
    """Blocks at least as long as the history that each carries, so that the work stays linear."""
    pending: list[Array] = []
    for block in blocks:
        pending.append(block)
        if sum(map(len, pending)) >= min_row_count:
            yield np.concatenate(pending) if len(pending) > 1 else block
            pending = []
    if pending:
        yield np.concatenate(pending)


def _filter_scores(kernel: Array, times: Array, scores: Array) -> Array:
    """For each row, the kernel-weighted sum of itself and the earlier rows."""
    reach, row_count = len(kernel), len(times)
    # A gap beyond the kernel's reach separates rows equally well at any length.
    times = np.cumsum(np.minimum(np.diff(times, prepend=times[0]), reach))
    offsets = np.arange(min(reach, row_count, MAX_BANDWIDTH + 2))
    padded = np.append(kernel, 0.0)
    diagonals = []
    for offset in offsets:
        lags = times[offset:] - times[: row_count - offset]
        if lags.min() >= reach:
            break
        diagonals.append(padded[np.minimum(lags, reach)])
    if len(diagonals) <= MAX_BANDWIDTH + 1:
        band = sparse.diags_array(diagonals, offsets=-offsets[: len(diagonals)])
        return band @ scores
    length = fft.next_fast_len(int(times[-1]) + reach, real=True)
    spectrum, line, filtered = fft.rfft(kernel, length), np.zeros(length), np.empty_like(scores)
    for column, output in zip(scores.T, filtered.T, strict=True):
        line[times] = column
        output[:] = fft.irfft(fft.rfft(line) * spectrum, length)[times]
    return filtered
