"""Shared by the benchmarks: a session, a timer, the baseline scan, and generated data."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from pyspark.sql import DataFrame, SparkSession

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("TSUM_SHARED", ROOT.parent / "shared"))
DATA = Path(os.environ.get("TSUM_BENCH_DATA", Path(tempfile.gettempdir()) / "tsum-spark-bench"))
LARGE_ROWS = 10_000_000
_WARM_UP_FILES = 2  # of 1M rows each


def start_benchmark_session(master: str = "local[*]") -> SparkSession:
    """Start Spark as a job does on one machine, with the default 1 GB of heap."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    spark = (
        SparkSession.builder.master(master)
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.session.timeZone", "UTC")
        .config("spark.sql.shuffle.partitions", str(2 * (os.cpu_count() or 1)))
        .getOrCreate()
    )
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def measure_seconds(work: Callable[[], object], run_count: int = 1) -> float:
    """Return the minimum wall time of `run_count` calls of `work`."""
    durations = []
    for _ in range(run_count):
        start = time.perf_counter()
        work()
        durations.append(time.perf_counter() - start)
    return min(durations)


def scan_table(frame: DataFrame) -> None:
    """Read each cell once, which is the lower bound of every job."""
    frame.selectExpr("max(xxhash64(*))").collect()


def print_scan_ratio(job: Callable[..., object], sides: Sequence[str], seed: int, run_count: int) -> object:
    """Time `job` on 10M generated rows for each of `sides`, against one scan of them. Return its result.

    A run on 2M of the rows warms the JVM up. A second one gives the cost of each further row.
    """
    spark, case = start_benchmark_session(), get_large_case(LARGE_ROWS, seed)
    files = [sorted(map(str, (case / side).glob("*.parquet"))) for side in sides]
    large, small = ([spark.read.parquet(*paths[:count]) for paths in files] for count in (None, _WARM_UP_FILES))
    small_seconds = measure_seconds(lambda: job(*small), run_count=2)
    scan_seconds = measure_seconds(lambda: list(map(scan_table, large)), run_count=3)
    results = []
    seconds = measure_seconds(lambda: results.append(job(*large)), run_count)
    small_rows = small[0].count()
    further_seconds = (seconds - small_seconds) * LARGE_ROWS / (LARGE_ROWS - small_rows)
    for name, duration in {
        "One scan of 10M rows": scan_seconds,
        f"{job.__name__}, {small_rows / 1e6:.0f}M rows": small_seconds,
        f"{job.__name__}, 10M rows": seconds,
        "Each further 10M rows": further_seconds,
    }.items():
        print(f"{name:<24}{duration:6.1f} s {duration / scan_seconds:5.1f} scans", flush=True)
    return results[0]


def get_shared_path(*parts: str) -> Path:
    if not SHARED.is_dir():
        print("Skipped: needs the yardstick generators and public data; set TSUM_SHARED to their directory.")
        sys.exit(0)
    return SHARED.joinpath(*parts)


def import_yardstick(name: str) -> ModuleType:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(get_shared_path("yardstick")))
    return import_module(name)


def get_generated_directory(name: str, generator: str, *arguments: str) -> Path:
    """Return DATA/name, which a yardstick generator writes on first use. In `arguments`, OUT denotes it."""
    directory = DATA / name
    if not directory.exists():
        temporary_directory = DATA / f"{name}.{os.getpid()}"
        command = [str(temporary_directory) if argument == "OUT" else argument for argument in arguments]
        subprocess.run([sys.executable, "-B", get_shared_path("yardstick", generator), *command], check=True)
        temporary_directory.rename(directory)
    return directory


def get_large_case(rows: int, seed: int = 0) -> Path:
    """Return the directory of a generated case, with window/, baseline/ and truth.json."""
    return get_generated_directory(
        f"large-{rows}-{seed}", "spikes.py", "large", "OUT", "--rows", str(rows), "--seed", str(seed)
    )
