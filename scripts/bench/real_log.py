"""Whole jobs on real access logs, against a process that starts Spark and counts the lines, and against GoAccess.

python scripts/bench/real_log.py [--cases medium large] [--jobs summarize explain watch] [--runs N]

medium: data/nginx-log and real-logs/mobile-api, 717,264 lines, against Spark's start and count.
large: ten copies of data/nginx-log, 3,172,640 lines, against GoAccess.
"""

import argparse
import gzip
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from sweep import BIN, time_command
from timing import DATA, get_shared_path

from tsum_spark.cli.session import locate_class_archive

FLOOR_PROGRAM = "import sys, timing; timing.start_benchmark_session().read.text(sys.argv[1:]).count()"
JOB_FLAGS = {
    "summarize": [],
    "explain": ["--block", "ip"],
    "watch": ["--time", "time", "--since", "2024-01-29", "--at", "2024-02-03"],
}
COPY_COUNT = 10
ARCHIVE_TIMEOUT_SECONDS = 180


def list_nginx_files() -> list[Path]:
    return sorted(get_shared_path("data", "nginx-log").glob("*.log.gz"))


def list_medium_files() -> list[Path]:
    return [*list_nginx_files(), get_shared_path("data", "real-logs", "mobile-api.log.gz")]


def write_large_files() -> list[Path]:
    """Each copy adds a parameter to its URLs, so that its lines differ from those of the others."""
    directory = DATA / f"nginx-log-{COPY_COUNT}"
    directory.mkdir(parents=True, exist_ok=True)
    for file in list_nginx_files():
        if not (directory / file.name).exists():
            lines = gzip.decompress(file.read_bytes())
            content = b"".join(lines.replace(b" HTTP/", b"?copy=%d HTTP/" % copy) for copy in range(COPY_COUNT))
            (directory / file.name).write_bytes(gzip.compress(content, compresslevel=6))
    return sorted(directory.iterdir())


def time_job(job: str, files: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        return time_command([BIN / "tsum-spark", job, *files, *JOB_FLAGS[job], "--out", directory], exit_codes=(0, 4))


def time_floor(files: list[Path]) -> float:
    return time_command([sys.executable, "-c", FLOOR_PROGRAM, *files])


def time_goaccess(files: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        script = 'zcat "$@" | goaccess - --log-format=COMBINED --output "$0/report.html"'
        return time_command(["sh", "-c", script, directory, *files])


def wait_for_class_archive() -> None:
    """A user's first job builds the archive in the background, which would slow the command that is timed next."""
    archive = locate_class_archive()
    if not archive.directory.exists():
        time_job("summarize", list_nginx_files()[:1])
    deadline = time.monotonic() + ARCHIVE_TIMEOUT_SECONDS
    while not (archive.directory / "classes.jsa").exists():
        if time.monotonic() > deadline:
            sys.exit(f"No class archive was built in {archive.directory}.")
        time.sleep(1)


def compare_timers(timers: dict[str, Callable[[], float]], run_count: int) -> None:
    """Print each median, and its ratio to the first timer's. Interleaving spreads the machine's variation evenly."""
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(run_count)]
    reference = next(iter(timers))
    for name in timers:
        seconds = median(durations[name] for durations in rounds)
        ratios = sorted(durations[name] / durations[reference] for durations in rounds)
        print(f"  {name:22} {seconds:6.1f} s  {median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})", flush=True)


CASES = {
    "medium": (list_medium_files, "Start Spark and count", time_floor),
    "large": (write_large_files, "GoAccess", time_goaccess),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--jobs", nargs="+", default=["summarize", "explain"], choices=list(JOB_FLAGS))
    parser.add_argument("--runs", type=int, default=1, help="the number of rounds; the median is reported")
    arguments = parser.parse_args()
    wait_for_class_archive()
    for case in arguments.cases:
        list_files, reference, time_reference = CASES[case]
        files = list_files()
        print(case)
        timers = {reference: partial(time_reference, files)}
        compare_timers(timers | {job: partial(time_job, job, files) for job in arguments.jobs}, arguments.runs)


if __name__ == "__main__":
    main()
