"""Does one period of `watch` cost more as a partitioned log grows? Compares 30 days of log with its last 8."""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from click_log import generate_attack, generate_clicks, inject_attacks
from timing import DATA, measure_seconds, start_benchmark_session

from tsum_spark import watch

ROWS_PER_HOUR = 5000
PERIOD_END = "2026-03-30 15:00"
RUN_COUNT = 3


def get_log_directories() -> dict[int, Path]:
    """Return logs by their number of days, as Parquet with a directory for each hour. They are written on first use."""
    directory = DATA / "watch-pruning"
    if not directory.exists():
        temporary_directory = directory.with_suffix(".tmp")
        shutil.rmtree(temporary_directory, ignore_errors=True)
        clicks = generate_clicks("2026-03-01", 30 * 24, ROWS_PER_HOUR)
        clicks = inject_attacks(
            clicks, generate_attack(clicks, "2026-03-30 14:00", 60, ROWS_PER_HOUR // 2, ip="203.0.113.0/24")
        )
        for hour, rows in clicks.groupby(clicks.click_time.dt.floor("h")):
            for days in (30, 8) if hour.day > 22 else (30,):
                (partition := temporary_directory / str(days) / f"dt={hour:%F}" / f"hour={hour:%H}").mkdir(parents=True)
                rows.to_parquet(partition / "clicks.parquet", index=False)
        temporary_directory.rename(directory)
    return {days: directory / str(days) for days in (8, 30)}


def watch_period(log: Path) -> None:
    with TemporaryDirectory() as out:
        assert watch(log, "click_time", at=PERIOD_END, out=out).status == "spike"


def main() -> None:
    directories = get_log_directories()
    start_benchmark_session()
    watch_period(directories[8])
    # Interleaved, so that JVM warm-up favours neither.
    rounds = [
        {days: measure_seconds(partial(watch_period, log)) for days, log in directories.items()}
        for _ in range(RUN_COUNT)
    ]
    best = {days: min(times[days] for times in rounds) for days in directories}
    print(f"One period with a spike: {best[8]:.1f} s on 8 days, {best[30]:.1f} s on 30 days: {best[30] / best[8]:.2f}x")


if __name__ == "__main__":
    main()
