"""The inputs and command lines of every platform, and a reader for their outputs."""

import json

import pyarrow.dataset as ds

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks

SUBNET = "203.0.113.0/24"
ATTACK_ROWS = 1500

_PERIOD_FLAGS = ["--time", "click_time", "--at", "2026-03-03T14:00"]
_SIDE_FLAGS = [
    *("--window-time", "2026-03-03T12:00..2026-03-03T15:00"),
    *("--baseline-time", "2026-03-02T12:00..2026-03-02T15:00"),
]


def write_inputs(directory):
    """Three afternoons in several files, so that each pass has tasks for both executors."""
    clicks = generate_clicks("2026-03-01", hours=72, per_hour=1200)
    clicks = inject_attacks(clicks, generate_attack(clicks, "2026-03-03 13:00", 60, ATTACK_ROWS, ip=SUBNET))
    clicks = clicks[clicks.click_time.dt.hour.isin([12, 13, 14])].drop(columns=["browser", "country"])
    clicks = clicks.assign(slot=clicks.slot.replace({"sidebar": None, "feed": 'Straße, "7"'}))
    clicks.assign(dt=clicks.click_time.dt.strftime("%F")).to_parquet(
        directory / "parquet", partition_cols=["dt"], index=False, coerce_timestamps="us"
    )
    (directory / "csv").mkdir()
    for part in range(3):
        clicks[part::3].to_csv(directory / "csv" / f"{part}.csv", index=False)
    (directory / "systems.csv").write_text("os,kind\nAndroid,phone\niOS,phone\nWindows,desk\nmacOS,desk\nLinux,desk\n")
    return clicks


def build_command_lines(inputs, out):
    csv, parquet = inputs / "csv", inputs / "parquet"
    hierarchy_flags = ["--hierarchy", f"os={inputs / 'systems.csv'}", "--hierarchy", "ip=ip"]
    arguments_by_job = {
        "summarize": ["summarize", csv, "--sample-rows", 2000, "--cost", "cost"],
        "explain": ["explain", parquet, *_SIDE_FLAGS, "--sample-rows", 2000, "--outcome", "installed", "--block", "ip"],
        # With so few tuples to a task, the finer states are rolled up shard by shard.
        "generalize": ["generalize", parquet, *hierarchy_flags, "--workers", 2, "--max-tuples", 5000, "--write", "top"],
        "watch": ["watch", parquet, *_PERIOD_FLAGS, "--exclude", "cost"],
        "label": ["label", out / "explain", csv],
    }
    return {job: [*map(str, arguments), "--out", str(out / job)] for job, arguments in arguments_by_job.items()}


def read_outputs(directory):
    """Read all that a job wrote, ignoring how Spark orders rows and divides them into files."""
    files = {
        path.relative_to(directory).as_posix(): path for path in sorted(directory.rglob("[!._]*")) if path.is_file()
    }
    parts = [str(path) for path in files.values() if path.suffix == ".parquet"]
    # A report's commands name the output directory.
    written = {
        name: path.read_text().replace(str(directory), "OUT")
        for name, path in files.items()
        if path.suffix != ".parquet"
    }
    if "index.json" in written:
        written["index.json"] = json.loads(written["index.json"])["causes"]  # The rest holds the files' times.
    if parts:
        written["rows"] = sorted(map(str, ds.dataset(parts).to_table().to_pylist()))
    return written
