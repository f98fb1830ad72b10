"""Reading session settings, and overriding them for the duration of a block.

Serverless platforms refuse to read or set most settings. An override is then skipped.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from threading import Lock

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

_LOCK = Lock()
# For each session and setting: the original value, then the override of each open block, keyed by a token.
_VALUE_STACKS: dict[tuple[int, str], dict[object, str | None]] = {}


def is_spark_3(spark: SparkSession) -> bool:
    return spark.version.startswith("3.")


def get_conf(spark: SparkSession, name: str) -> str | None:
    """Return the value that is set for `name`, or None if it has its default or the platform refuses to read it."""
    with suppress(PySparkException):
        return spark.conf.get(name, None)
    return None


@contextmanager
def override_conf(spark: SparkSession, name: str, value: object) -> Iterator[None]:
    """Set `name` to `value`. Blocks may overlap across threads: the last to exit restores the original value."""
    key, token = (_get_session_id(spark), name), object()
    with _LOCK, suppress(PySparkException):
        stack = _VALUE_STACKS.get(key) or {None: spark.conf.get(name, None)}
        spark.conf.set(name, str(value))
        stack[token] = str(value)
        _VALUE_STACKS[key] = stack
    try:
        yield
    finally:
        with _LOCK:
            if token in _VALUE_STACKS.get(key, ()):
                del stack[token]
                if len(stack) == 1:
                    del _VALUE_STACKS[key]
                if (restored := next(reversed(stack.values()))) is None:
                    spark.conf.unset(name)
                else:
                    spark.conf.set(name, restored)


@contextmanager
def apply_default_conf(spark: SparkSession, settings: Mapping[str, object]) -> Iterator[None]:
    """Apply each of `settings` that the user has not set and the platform allows."""
    with ExitStack() as stack:
        for name, value in settings.items():
            if _has_default_value(spark, name):
                stack.enter_context(override_conf(spark, name, value))
        yield


def _has_default_value(spark: SparkSession, name: str) -> bool:
    """Whether `name` is unset, apart from overrides, which another thread may end at any time."""
    with _LOCK:
        stack = _VALUE_STACKS.get((_get_session_id(spark), name))
        return (stack[None] if stack else get_conf(spark, name)) is None


def _get_session_id(spark: SparkSession) -> int:
    """Several classic SparkSession objects can wrap one JVM session."""
    return int(spark._jsparkSession.hashCode()) if isinstance(spark, SparkSession) else id(spark)
