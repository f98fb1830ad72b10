"""Exit codes and messages of a job that is interrupted, loses its JVM or fails in Spark."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tsum_spark.cli.main import main

STORED = Path(__file__).parents[1] / "stored_format" / "release_0_1_0"
# A process of its own: Py4J drops connections on an interrupt, which would disturb the suite's session.
INTERRUPTED_PROGRAM = """
import os, signal, sys, threading, time
from tsum_spark.cli.main import main
from tsum_spark.cli.session import start_spark

def interrupt_running_job():
    while not spark.sparkContext.statusTracker().getActiveJobsIds():
        time.sleep(0.05)
    exec(sys.argv[1])

spark = start_spark("summarize", verbose=False)
spark.range(10**12).where("xxhash64(id) = 0").createOrReplaceTempView("slow_view")
threading.Thread(target=interrupt_running_job, daemon=True).start()
sys.exit(main(["summarize", "slow_view"]))
"""


@pytest.mark.parametrize(
    ("statement", "exit_code", "errors"),
    [
        ("os.kill(os.getpid(), signal.SIGINT)", 130, []),
        ("spark.sparkContext._gateway.proc.kill()", 1, ["Error: Spark's JVM exited with status -9"]),
    ],
)
def test_a_signal_during_a_spark_job_gives_no_traceback(statement, exit_code, errors):
    environment = os.environ | {"SPARK_SUBMIT_OPTS": "-XX:TieredStopAtLevel=1"}
    command = [sys.executable, "-c", INTERRUPTED_PROGRAM, statement]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == exit_code
    assert [line.partition(".")[0] for line in process.stderr.splitlines() if "Error" in line] == errors
    assert "Traceback" not in process.stderr


def test_error_in_a_data_page_names_the_file(spark, tmp_path, capsys):
    file = tmp_path / "corrupt.parquet"
    pd.DataFrame({"ip": [f"10.0.0.{index}" for index in range(200)]}).to_parquet(file)
    data = file.read_bytes()
    file.write_bytes(data[:4] + b"\xff" * 100 + data[104:])
    assert main(["label", str(STORED / "explanation"), str(tmp_path)]) != 0
    assert "corrupt.parquet" in capsys.readouterr().err


def test_filter_that_fails_on_a_value_is_bad_input(spark, tmp_path, capsys):
    pd.DataFrame({"status": ["200", "none"]}).to_parquet(tmp_path / "log.parquet")
    assert main(["generalize", str(tmp_path), "--where", "int(status) > 100"]) == 2
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith("Error: ")
    assert "none" in message
