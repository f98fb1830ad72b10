"""The Spark session of a job."""

import atexit
import logging
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from pyspark import SparkConf, SparkContext
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from tsum_spark.cli.class_archive import ClassArchive
from tsum_spark.errors import InputError
from tsum_spark.readers.listing import is_total_size_below

_SILENT_LOG_CONFIG = Path(__file__).with_name("log4j2.properties")
_DEFAULT_SPARK_CONF = {"spark.ui.showConsoleProgress": "false", "spark.sql.session.timeZone": "UTC"}
_LOCAL_SPARK_CONF = {
    "spark.ui.enabled": "false",
    "spark.rdd.compress": "false",  # Spark 4.1 turns it on, and each pass would then unpack the whole cache.
    "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
    # With one task for each core, compressed files of different sizes leave some cores idle.
    "spark.sql.files.minPartitionNum": str(2 * (os.cpu_count() or 1)),
}
_JVM_OPTIONS = [
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-XX:+UseTransparentHugePages",  # ignored where the system has none
    "-XX:MetaspaceSize=256m",  # Spark's classes would otherwise set off several full collections.
    "-XX:-DontCompileHugeMethods",  # The generated code that parses a wide row can exceed the JVM's 8,000 bytes.
]
# In a short job the JVM's optimizing compiler costs more than it saves. On a log of 717,000 lines, compiling took 32 s
# of processor time without the directives and 11 s with them, and the tasks took no longer. The keys are sizes as text.
_COMPILER_OPTIONS_BY_MAX_BYTES = {
    # With the fast compiler alone the code cache would shrink to 48 MB, which a backfill fills.
    150_000_000: ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=240m"],
    2_000_000_000: [
        "-XX:+UnlockDiagnosticVMOptions",
        f"-XX:CompilerDirectivesFile={Path(__file__).with_name('compiler_directives.json')}",
        "-XX:-DisplayVMOutput",  # The JVM would confirm the directives on standard output, where the job's JSON goes.
    ],
}
# Likewise planning each query again after every shuffle.
_SHORT_JOB_CONF = {"spark.sql.adaptive.enabled": "false"}
_COLLECTOR_OPTION_REGEX = re.compile(r"-XX:\+Use\w+GC\b")


def start_spark(job: str, verbose: bool, inputs: Sequence[str] = ()) -> SparkSession:
    """Return the session for `job`. Settings from spark-submit or spark-defaults.conf override the defaults here."""
    if not verbose:
        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            logging.getLogger(name).disabled = True
    if active_session := SparkSession.getActiveSession():
        return active_session
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.getOrCreate()
    size_limits = _COMPILER_OPTIONS_BY_MAX_BYTES if inputs else ()
    max_bytes = next((limit for limit in size_limits if is_total_size_below(inputs, limit)), None)
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # Otherwise spark-submit has started the JVM.
        _configure_jvm(_COMPILER_OPTIONS_BY_MAX_BYTES[max_bytes] if max_bytes else [])
    _start_jvm(verbose)
    conf = SparkConf()
    is_local = (conf.get("spark.master") or "local").partition("[")[0] == "local"
    defaults = _DEFAULT_SPARK_CONF | (_LOCAL_SPARK_CONF if is_local else {}) | (_SHORT_JOB_CONF if max_bytes else {})
    for key, value in defaults.items():
        conf.setIfMissing(key, value)
    if is_local:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    return SparkSession.builder.config(conf=conf).appName(f"tsum-spark {job}").getOrCreate()


def save_class_archive() -> None:
    """Start to build the class archive, if this process's JVM has recorded its classes for one."""
    archive, jvm = locate_class_archive(), SparkContext._jvm
    if archive and jvm and archive.class_list.exists():
        archive.start_build(jvm.java.lang.System.getProperty("java.class.path"))


def _configure_jvm(compiler_options: Sequence[str]) -> None:
    if _find_java() is None:
        raise InputError("Spark needs Java 17: install it (apt install openjdk-17-jre-headless), or set JAVA_HOME.")
    if "SPARK_SUBMIT_OPTS" in os.environ:
        return
    jvm_options = [*_JVM_OPTIONS, *compiler_options]
    if not _is_collector_chosen():
        jvm_options.append("-XX:+UseParallelGC")  # A batch job gains nothing from short pauses.
    if archive := locate_class_archive():
        jvm_options += archive.jvm_options
    os.environ["SPARK_SUBMIT_OPTS"] = shlex.join(jvm_options)


def _is_collector_chosen() -> bool:
    """Whether the environment or Spark's configuration names a garbage collector. With two, a JVM does not start."""
    settings = list(os.environ.values())
    for name in ("spark-defaults.conf", "spark-env.sh", "java-opts"):
        with suppress(OSError):
            path = Path(os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf"), name)
            settings.append(path.read_text(errors="replace"))
    return any(map(_COLLECTOR_OPTION_REGEX.search, settings))


def _find_java() -> str | None:
    java_home = os.environ.get("JAVA_HOME")
    return shutil.which("java", path=f"{java_home}/bin" if java_home else None)


@cache
def locate_class_archive() -> ClassArchive | None:
    if os.name == "posix" and (java := _find_java()):
        # The user may have no home directory, and the Spark installation no `jars`.
        with suppress(OSError, RuntimeError):
            temporary_directory = tempfile.mkdtemp(prefix="tsum-spark-")
            atexit.register(shutil.rmtree, temporary_directory, ignore_errors=True)
            return ClassArchive.locate(Path(java), Path(_find_spark_home()), Path(temporary_directory, "classes.txt"))
    return None


def _start_jvm(verbose: bool) -> None:
    """Launch the JVM and silence its log. Spark's `setLogLevel` needs a context, whose start-up logs already."""
    # Discarding stderr also hides what the JVM prints before Python can configure it.
    SparkContext._ensure_initialized(
        gateway=launch_gateway(popen_kwargs={"stderr": None if verbose else subprocess.DEVNULL})
    )
    if not verbose and (jvm := SparkContext._jvm):
        # Spark initializes logging on first use, which would replace this configuration.
        jvm.org.apache.spark.SparkConf().initializeLogIfNecessary(False, True)
        jvm.org.apache.logging.log4j.core.config.Configurator.reconfigure(jvm.java.net.URI(_SILENT_LOG_CONFIG.as_uri()))
