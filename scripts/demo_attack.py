"""Write a click log with two planted attacks to a directory, and run two jobs on it in one Spark session."""

import shlex
import sys
from pathlib import Path

from bench.click_log import generate_attack, generate_clicks, inject_attacks

from tsum_spark.cli.main import main


def write_log(path: Path) -> None:
    clicks = generate_clicks("2026-03-07", hours=96, per_hour=400)
    botnet = generate_attack(clicks, "2026-03-10 14:00", minutes=150, rows=1800, ip="203.0.113.0/24")
    farm = generate_attack(clicks, "2026-03-10 01:00", minutes=300, rows=700, publisher="pub-12", slot="video")
    path.parent.mkdir(parents=True, exist_ok=True)
    inject_attacks(clicks, botnet, farm).to_csv(path, index=False)


def run_job(caption: str, *arguments: str) -> None:
    print(f"\n{caption}\n$ {shlex.join(['tsum-spark', *arguments])}\n", flush=True)
    if exit_code := main(arguments):
        sys.exit(exit_code)


def run_demo(directory: Path) -> None:
    log = directory / "clicks.csv"
    write_log(log)
    run_job(
        "Planted in four days of clicks: 1,800 from 203.0.113.0/24, and 700 on pub-12's video slot. What is found?",
        *("summarize", str(log), "--outcome", "installed", "--cost", "cost", "--out", str(directory / "spike")),
    )
    run_job(
        "How does the last day differ from the others, what did the attacks cost, and what is safe to block?",
        *("explain", str(log), "--window-time", "2026-03-10..2026-03-11", "--outcome", "installed", "--cost", "cost"),
        *("--cost-by", "publisher", "--block", "ip", "--out", str(directory / "attack")),
    )


if __name__ == "__main__":
    run_demo(Path(sys.argv[1]))
