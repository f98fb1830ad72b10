"""Stopping a job on Ctrl-C or SIGTERM, so that its temporary files are removed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

from pyspark import SparkContext

from tsum_spark.spark.exceptions import SPARK_ERRORS

_CANCEL_TIMEOUT_SECONDS = 5
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def cancel_jobs_on_interrupt() -> Iterator[None]:
    """Replace PySpark's SIGINT handler, which calls the JVM over the connection that the signal interrupted.

    By default SIGTERM ends Python without running `atexit` functions.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handlers = {number: signal.signal(number, _handle_interrupt) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def is_caused_by_interrupt(error: BaseException | None) -> bool:
    """Whether `error` is what a signal raised, or was raised by cleanup code while that was propagating."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt | SystemExit) or is_caused_by_interrupt(error.__context__)
    )


def _handle_interrupt(signal_number: int, frame: FrameType | None) -> NoReturn:
    thread = threading.Thread(target=_cancel_jobs, daemon=True)  # Py4J gives each thread its own connection.
    thread.start()
    thread.join(_CANCEL_TIMEOUT_SECONDS)
    raise KeyboardInterrupt if signal_number == signal.SIGINT else SystemExit(128 + signal_number)


def _cancel_jobs() -> None:
    # Under spark-submit the JVM receives the signal too, and may have exited.
    with suppress(*SPARK_ERRORS, OSError):
        if context := SparkContext._active_spark_context:
            context.cancelAllJobs()
