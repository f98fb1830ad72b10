"""Running the independent steps of a search in threads. NumPy releases the interpreter's lock in its loops."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_MAX_THREADS = 4  # the steps hold the lock for about a quarter of their time
_MIN_ROWS = 50_000  # on fewer, a NumPy call takes about as long as handing the lock over


def map_in_threads(function: Callable[[ItemT], ResultT], items: Iterable[ItemT], row_count: int) -> list[ResultT]:
    """Like `map`, for a `function` that reads about `row_count` rows for each item."""
    if row_count < _MIN_ROWS:
        return list(map(function, items))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
        return list(threads.map(function, items))
