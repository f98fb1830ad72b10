"""`watch` on rotated logs, placeholder times and damaged histories."""

import json
import shutil
from datetime import datetime

import pandas as pd
import pytest

from tsum_spark import InputError, watch
from tsum_spark.analyses.watch.history import WatchHistory

SPIKE_START = "2026-03-03 13:00"


@pytest.mark.parametrize("rotated", ["dt=2026-03-0[123]", "dt=2026-03-0[12]", "attacked server"])
def test_rerun_after_log_rotation_keeps_the_stored_spike(watched, tmp_path, rotated):
    spike = watched.periods[SPIKE_START]
    log = shutil.copytree(watched.log, tmp_path / "log")
    directory = shutil.copytree(watched.history / spike.name, tmp_path / "history" / spike.name)
    expected_files = {path: path.read_bytes() for path in directory.iterdir()}
    for partition in log.glob(rotated):
        shutil.rmtree(partition)
    if rotated == "attacked server":
        [file] = log.glob("dt=2026-03-03/hour=13/*")
        rows = pd.read_parquet(file, partitioning=None)
        rows[~rows.ip.str.startswith("203.0.113.")].to_parquet(file)

    rerun = watch(log, "click_time", at=spike.end, out=directory.parent, block="ip")

    assert (rerun.status, rerun.exclusions) == ("spike", spike.exclusions)
    assert "This is the stored result" in rerun.warnings[-1]
    assert {path: path.read_bytes() for path in directory.iterdir()} == expected_files


def test_a_few_bad_lines_are_counted_and_many_stop_the_run(spark, tmp_path):
    lines = [f"2026-03-01 13:{index % 60:02}:00,ios" for index in range(3000)]
    (tmp_path / "few.csv").write_text("\n".join(["time,os", *lines, *["a,b,c"] * 3]))
    (tmp_path / "many.csv").write_text("\n".join(["time,os", *lines, *["a,b,c"] * 4]))
    period = watch(tmp_path / "few.csv", "time", at="2026-03-01 14:00")
    assert (period.rows, period.skipped_rows) == (3000, 3)
    assert "Bad rows skipped: 3" in str(period)
    with pytest.raises(InputError, match="skip"):
        watch(tmp_path / "many.csv", "time", at="2026-03-01 14:00")


def test_placeholder_times_do_not_disable_partition_pruning(spark, tmp_path):
    times = [datetime(2026, 3, 1, 13, 30), datetime(9999, 12, 31, 23, 59, 59), datetime(1970, 1, 1)]
    table = pd.DataFrame({"time": pd.Series(times, dtype="datetime64[us]"), "dt": "2026-03-01"})
    table.to_parquet(tmp_path, partition_cols=["dt"])
    (tmp_path / "dt=2026-04-01").mkdir()
    (tmp_path / "dt=2026-04-01" / "part.parquet").write_text("damaged")
    assert watch(tmp_path, "time", at="2026-03-01 14:00").rows == 1


@pytest.mark.parametrize("start", ["yesterday", "2026-03-03 13:00+01:00"])
def test_result_with_an_unreadable_start_is_left_out_of_the_history(watched, tmp_path, start):
    spike = watched.periods[SPIKE_START]
    (tmp_path / spike.name).mkdir()
    (tmp_path / spike.name / "result.json").write_text(json.dumps(spike.to_dict() | {"start": start}))
    history = WatchHistory(tmp_path)
    history.write_index()
    [warning] = history.warnings
    assert f"is damaged: start: {start!r}" in warning
    assert history.list_entries_before("2027") == []
