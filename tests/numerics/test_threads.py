import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gridge import GRidge, Ridge
from gridge.numerics import threads as threads_module
from gridge.numerics.threads import partition_blocks, sum_blocks
from tests.helpers import assert_close, make_collinear

TALL = (1_000_000, 50)


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("correlation", [0.5, 1 - 1e-5])
def test_threaded_fit_determinism_and_params_vs_lstsq(threads, correlation):
    y, exog = make_collinear(400_001, 30, correlation=correlation)
    with threadpool_limits(threads):
        first, second = (GRidge(y, exog).fit(Ridge(0)).params for _ in range(2))
    assert first.equals(second)
    expected = np.linalg.lstsq(exog, y, rcond=None)[0]
    assert_close(first, expected, 1e-8)


@pytest.mark.parametrize("threads", [1, 3])
def test_partition_count_vs_blas_limit(threads):
    with threadpool_limits(threads):
        with partition_blocks(TALL) as partitions:
            assert (len(partitions), get_blas_thread_counts()) == (threads, {1})
            visits = sum_blocks(
                lambda rows: np.bincount(np.arange(rows.start, rows.stop), minlength=TALL[0]),
                partitions,
            )
        assert get_blas_thread_counts() == {threads}
    assert (visits == 1).all()


def test_worker_exception_propagates_and_restores_limit():
    def process_rows(rows):
        if rows == partitions[1][-1]:
            raise MemoryError
        return np.zeros(1)

    with threadpool_limits(2):
        with pytest.raises(MemoryError), partition_blocks(TALL) as partitions:
            sum_blocks(process_rows, partitions)
        assert get_blas_thread_counts() == {2}


def test_worker_thread_keeps_blas_limit():
    def inspect_threads():
        with partition_blocks(TALL) as partitions:
            return len(partitions), get_blas_thread_counts()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(inspect_threads).result() == (1, {2})


def test_per_thread_limit_reaches_workers(monkeypatch):
    class PerThreadController(threading.local):
        """Like MKL: each new thread starts from the default thread count."""

        thread_count = 4

        def limit(self, limits):
            self.thread_count = limits

    controller = PerThreadController()
    monkeypatch.setattr(threads_module, "_get_blas_controller", lambda: controller)
    partitions = [[slice(index, index + 1)] for index in range(3)]
    counts = sum_blocks(lambda rows: np.eye(3)[rows.start] * controller.thread_count, partitions)
    assert counts.tolist() == [4, 1, 1]
