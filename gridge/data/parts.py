"""Data that do not fit in memory: chunks and Dask partitions."""

import operator
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, count
from typing import Any, Protocol

import numpy as np
import pandas as pd

from gridge.data.table import Table
from gridge.exceptions import GRidgeError

PROGRESS_DELAY = 2.0  # seconds
FIRST_BATCH_SIZE = 16  # Dask partitions
MAX_BATCH_BYTES = 128 * 2**20  # of their results
CHUNKS_REQUIREMENT = (
    "chunks must be a function that returns a fresh iterator over the same frames each time, "
    "such as lambda: pd.read_csv(path, chunksize=100_000)."
)


class Parts(Protocol):
    names: list[Hashable]

    def map[T](self, work: Callable[[Table], T], columns: list[Hashable]) -> Iterator[T]:
        """One full pass: yield the result of ``work`` for each part that has rows."""


class PassChecksum:
    """Remembers each pass's rows, so that a pass over other rows is an error."""

    def __init__(self, remedy: str) -> None:
        self._remedy = remedy
        self._rows: int | None = None
        self._checksums: dict[tuple[Hashable, ...], int] = {}

    def verify[T](
        self, columns: list[Hashable], results: Iterator[tuple[T, int, int]]
    ) -> Iterator[T]:
        rows = checksum = 0
        for result, part_rows, part_checksum in results:
            rows, checksum = rows + part_rows, (checksum + part_checksum) % 2**64
            if part_rows:
                yield result
        self._rows = rows if self._rows is None else self._rows
        if rows != self._rows:
            raise GRidgeError(
                f"One pass over the data gave {self._rows:,} rows and another {rows:,}. "
                + self._remedy
            )
        if checksum != self._checksums.setdefault(tuple(columns), checksum):
            raise GRidgeError(f"The data changed between passes. {self._remedy}")


def _process_part[T](
    work: Callable[[Table], T], columns: list[Hashable], part: Any
) -> tuple[Any, int, int]:
    """The work's result, the part's size, and a digest that ignores how rows are split."""
    table = Table(part)
    if not len(table):
        return None, 0, 0
    hashes = np.zeros(len(table), np.uint64)
    for name in columns:
        values = table[name]
        if values.ndim == 1 and values.dtype.kind in "ifb":
            bits = values.to_numpy(float, na_value=np.nan).view(np.uint64)
        else:
            bits = pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy()
        hashes ^= bits
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return work(table), len(table), int(hashes.sum())


class Chunks:
    """Frames that a function yields afresh for each pass."""

    def __init__(self, chunks: Callable[[], Any], progress: bool) -> None:
        if not callable(chunks):
            raise GRidgeError(f"The data are read more than once, so {CHUNKS_REQUIREMENT}")
        self._open_chunks, self._progress, self._pass_numbers = chunks, progress, count(1)
        self._checksum = PassChecksum(f"Was an iterator already exhausted? {CHUNKS_REQUIREMENT}")
        self._source: Any = None
        # Reading the column names starts the first pass.
        frames = self._iterate_frames()
        first = next((frame for frame in frames if len(Table(frame))), None)
        if first is None:
            raise GRidgeError(f"The sample is empty: the chunks hold no rows. {CHUNKS_REQUIREMENT}")
        self.names = Table(first).names
        self._first_pass: Iterator[Any] | None = chain(iter([first]), frames)

    def _iterate_frames(self) -> Iterator[Any]:
        previous, self._source = self._source, self._open_chunks()
        source = self._source
        if isinstance(source, pd.DataFrame) or not hasattr(source, "__iter__"):
            raise GRidgeError(
                f"chunks() returned a {type(source).__name__}, not an iterator of frames. "
                "Give the reader a chunksize, or use from_formula."
            )
        if source is previous and isinstance(source, Iterator):
            raise GRidgeError(
                f"chunks() returned the same iterator twice, but {CHUNKS_REQUIREMENT}"
            )
        with source if hasattr(source, "__exit__") else nullcontext():
            yield from source

    def map[T](self, work: Callable[[Table], T], columns: list[Hashable]) -> Iterator[T]:
        frames, self._first_pass = self._first_pass or self._iterate_frames(), None
        return self._checksum.verify(
            columns, self._iterate_with_progress(partial(_process_part, work, columns), frames)
        )

    def _iterate_with_progress(
        self, run: Callable[[Any], Any], frames: Iterator[Any]
    ) -> Iterator[Any]:
        from tqdm.auto import tqdm

        with tqdm(
            desc=f"gridge, pass {next(self._pass_numbers)}",
            unit=" rows",
            unit_scale=True,
            delay=PROGRESS_DELAY,
            disable=not self._progress,
        ) as bar:
            for frame in frames:
                result = run(frame)
                bar.update(result[1])
                yield result


class DaskPartitions:
    """A Dask DataFrame. Work runs where the partitions are, and only its results return."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.names = Table(frame._meta).names
        self._checksum = PassChecksum("Persist the Dask frame, or seed whatever is random in it.")

    def map[T](self, work: Callable[[Table], T], columns: list[Hashable]) -> Iterator[T]:
        import dask

        for column in set(columns).difference(self.names):
            Table(self._frame._meta)[column]  # Raises, and suggests among all columns.
        frame = self._frame[[name for name in self._frame.columns if name in columns]]
        # As a node of the graph, the work and its tables reach each worker once.
        task = dask.delayed(partial(_process_part, work, columns), traverse=False)
        tasks = [dask.delayed(operator.call)(task, part) for part in frame.to_delayed()]
        return self._checksum.verify(columns, _compute_in_batches(tasks))


def _compute_in_batches(tasks: list[Any]) -> Iterator[Any]:
    """Results that hold sums by group are large, so only a batch of them is in memory at once.

    Work that the partitions share, such as a shuffle, is repeated for each batch. So the batches
    are as large as the size of the results allows.
    """
    import cloudpickle
    import dask

    start, batch_size, result_bytes = 0, FIRST_BATCH_SIZE, 1
    while start < len(tasks):
        results = list(dask.compute(*tasks[start : start + batch_size]))
        start += batch_size
        if start < len(tasks):
            largest = max(results, key=lambda result: result[1])
            result_bytes = max(result_bytes, len(cloudpickle.dumps(largest)))
            batch_size = max(MAX_BATCH_BYTES // result_bytes, os.process_cpu_count() or 1)
        while results:
            yield results.pop(0)
