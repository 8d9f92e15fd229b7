"""Share blocks of rows among the cores.

BLAS parallelises one tall, narrow product poorly, and the copying around it stays on one core. So
the blocks are partitioned among Python threads, each of which calls a single-threaded BLAS.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import current_thread, main_thread

import numpy as np
from threadpoolctl import ThreadpoolController

from gridge.numerics.arrays import Array
from gridge.numerics.blocks import iterate_row_blocks

# The global interpreter lock bounds how many threads stay busy.
MAX_THREAD_COUNT = 8
# A thread holds up to three copies of a block, which must stay small beside the data.
MIN_BLOCKS_PER_THREAD = 16
# Fewer blocks take less time than starting a thread.
MIN_BLOCK_COUNT = 4
# BLAS parallelises wider products well by itself.
MAX_COLUMN_COUNT = 500


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _limit_worker_threads() -> None:
    _get_blas_controller().limit(limits=1)


@contextmanager
def partition_blocks(shape: tuple[int, ...]) -> Iterator[list[list[slice]]]:
    """The blocks of each thread. While there are several, BLAS is limited to one thread."""
    blocks = list(iterate_row_blocks(shape))
    is_parallel = len(blocks) >= MIN_BLOCK_COUNT and shape[1] <= MAX_COLUMN_COUNT
    # The limit can hold for the whole process. Other threads, such as Dask's, are parallel already.
    if not is_parallel or current_thread() is not main_thread():
        yield [blocks]
        return
    thread_count = max(
        (library["num_threads"] for library in _get_blas_controller().info()), default=1
    )
    partition_count = min(
        thread_count, max(2, len(blocks) // MIN_BLOCKS_PER_THREAD), MAX_THREAD_COUNT
    )
    with _get_blas_controller().limit(limits=1):
        yield [blocks[index::partition_count] for index in range(partition_count)]


def sum_blocks(function: Callable[[slice], Array], partitions: list[list[slice]]) -> Array:
    """The sum of ``function`` over all blocks, in an order that does not depend on timing."""

    def sum_partition(blocks: list[slice]) -> Array:
        with np.errstate(all="ignore"):
            total = function(blocks[0])
            for rows in blocks[1:]:
                total += function(rows)
        return total

    if len(partitions) == 1:
        return sum_partition(partitions[0])
    # MKL and OpenMP keep one limit for each thread, so the caller's does not reach the workers.
    with ThreadPoolExecutor(len(partitions), initializer=_limit_worker_threads) as pool:
        others = pool.map(sum_partition, partitions[1:])
        return sum(others, sum_partition(partitions[0]))
