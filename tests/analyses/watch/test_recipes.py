"""The example configs and the schedulers' recipes, run as they are written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from scripts.bench.click_log import generate_attack, generate_clicks, inject_attacks
from tsum_spark import load
from tsum_spark.cli.main import main

CONF = Path(__file__).parents[3] / "conf"


@pytest.fixture
def watch_directory(tmp_path):
    """A log up to the present, with an attack in the last whole hour and, should the clock move on, the next."""
    hour = pd.Timestamp.now("UTC").floor("h").tz_localize(None) - pd.Timedelta(hours=1)
    days = [generate_clicks(hour - pd.Timedelta(days=back), 2, 600, seed=back) for back in (1, 0)]
    (tmp_path / "clicks").mkdir()
    inject_attacks(*days, generate_attack(days[1], hour, 120, 800, ip="203.0.113.0/24")).to_parquet(
        tmp_path / "clicks" / "log.parquet"
    )
    shutil.copy(CONF / "watch.toml", tmp_path)
    return tmp_path


def build_environment(**settings):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"PATH": path, "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"} | settings


def test_the_cron_line_prints_a_spike_for_cron_to_mail(watch_directory):
    *_, command = (CONF / "watch.cron").read_text().splitlines()[-1].split(maxsplit=5)
    assert "%" not in command.replace("\\%", "")  # cron would end the command there
    shell = ["/bin/sh", "-c", command.replace("\\%", "%")]
    done = subprocess.run(
        shell, env=build_environment(WATCH_FOLDER=str(watch_directory)), capture_output=True, text=True
    )
    assert "Spike:" in done.stdout
    assert [file.read_text() for file in watch_directory.glob("history/*/exclude-ip.txt")] == ["203.0.113.0/24\n"]


@pytest.mark.skipif(not shutil.which("airflow"), reason="needs Airflow 3 on PATH")
def test_the_airflow_task_fails_on_a_spike_without_a_retry(watch_directory):
    (watch_directory / "airflow" / "dags").mkdir(parents=True)
    shutil.copy(CONF / "airflow_dag.py", watch_directory / "airflow" / "dags")
    env = build_environment(
        AIRFLOW_HOME=str(watch_directory / "airflow"),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW_VAR_TSUM_SPARK_FOLDER=str(watch_directory),
    )
    subprocess.run(["airflow", "db", "migrate"], env=env, capture_output=True, check=True)
    done = subprocess.run(
        ["airflow", "dags", "test", "watch_clicks"], env=env, capture_output=True, text=True, timeout=240
    )
    assert done.returncode
    assert "AirflowFailException" in done.stdout + done.stderr
    assert [load(file).status for file in watch_directory.glob("history/*/result.json")] == ["spike"]


@pytest.mark.parametrize(("job", "out"), [("summarize", "summary"), ("explain", "spike")])
def test_an_example_config_runs(watched, tmp_path, monkeypatch, job, out):
    (tmp_path / "clicks").mkdir()
    watched.clicks.assign(cost=0.25).to_parquet(tmp_path / "clicks" / "log.parquet")
    monkeypatch.chdir(tmp_path)
    assert main([job, "--config", str(CONF / f"{job}.toml")]) == 0
    result = load(tmp_path / out)
    assert result.evidence.overall.cost == result.rows / 4
