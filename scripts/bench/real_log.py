"""Whole jobs on data/nginx-log, against a process that starts Spark and counts its lines, and against GoAccess.

python scripts/bench/real_log.py [--copies 10] [--jobs summarize explain watch] [--runs N]
"""

import argparse
import gzip
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from sweep import BIN, time_command
from timing import DATA, get_shared_path

FLOOR_NAME = "Start Spark and count"
FLOOR_PROGRAM = "import sys, timing; timing.start_benchmark_session().read.text(sys.argv[1:]).count()"
JOB_FLAGS = {
    "summarize": [],
    "explain": ["--window-time", "2024-01-31..2024-02-01", "--block", "ip"],
    "watch": ["--time", "time", "--since", "2024-01-29", "--at", "2024-02-03"],
}


def get_log_files(copies: int) -> list[Path]:
    """Each copy adds a parameter to its URLs, so that its lines differ from those of the others."""
    files = sorted(get_shared_path("data", "nginx-log").glob("*.log.gz"))
    if copies == 1:
        return files
    directory = DATA / f"nginx-log-{copies}"
    directory.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (directory / file.name).exists():
            lines = gzip.decompress(file.read_bytes())
            content = b"".join(lines.replace(b" HTTP/", b"?copy=%d HTTP/" % copy) for copy in range(copies))
            (directory / file.name).write_bytes(gzip.compress(content, compresslevel=6))
    return sorted(directory.iterdir())


def time_job(job: str, files: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        return time_command([BIN / "tsum-spark", job, *files, *JOB_FLAGS[job], "--out", directory], exit_codes=(0, 4))


def time_goaccess(files: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as directory:
        script = 'zcat "$@" | goaccess - --log-format=COMBINED --output "$0/report.html"'
        return time_command(["sh", "-c", script, directory, *files])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--jobs", nargs="+", default=list(JOB_FLAGS), choices=list(JOB_FLAGS))
    parser.add_argument("--runs", type=int, default=1, help="the number of rounds; the median is reported")
    arguments = parser.parse_args()
    files = get_log_files(arguments.copies)
    timers = {FLOOR_NAME: partial(time_command, [sys.executable, "-c", FLOOR_PROGRAM, *files])}
    timers |= {"GoAccess": partial(time_goaccess, files)} if shutil.which("goaccess") else {}
    timers |= {job: partial(time_job, job, files) for job in arguments.jobs}

    # The commands are interleaved, so that variation in the machine's speed affects them all.
    rounds = [{name: timer() for name, timer in timers.items()} for _ in range(arguments.runs)]
    for name in timers:
        seconds = median(durations[name] for durations in rounds)
        ratios = sorted(durations[name] / durations[FLOOR_NAME] for durations in rounds)
        print(f"{name:22} {seconds:6.1f} s  {median(ratios):.1f}x ({ratios[0]:.1f} to {ratios[-1]:.1f})")


if __name__ == "__main__":
    main()
