"""The options with which a job starts its JVM, and its end on SIGTERM."""

import os
import shlex
import subprocess
import sys

import pytest

from tsum_spark.cli import session

TERMINATED_PROGRAM = """
import os, signal, time
from tsum_spark.cli.interrupts import cancel_jobs_on_interrupt
from tsum_spark.readers.listing import DataFile
from tsum_spark.readers.temporary_files import allocate_file

with cancel_jobs_on_interrupt():
    print(allocate_file(DataFile("file:///clicks.csv", None, "", ()), "clicks.csv")[1])
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)
"""


@pytest.mark.parametrize("compiler_options", session._COMPILER_OPTIONS_BY_MAX_BYTES.values())
@pytest.mark.parametrize("source", [None, "JAVA_TOOL_OPTIONS", "spark-defaults.conf"])
def test_the_jvm_starts_silently_beside_a_collector_of_the_user(tmp_path, monkeypatch, source, compiler_options):
    environment = {"PATH": os.environ["PATH"], "SPARK_CONF_DIR": str(tmp_path)}
    environment |= {name: os.environ[name] for name in os.environ.keys() & {"JAVA_HOME"}}
    if source == "JAVA_TOOL_OPTIONS":
        environment[source] = "-XX:+UseG1GC"
    elif source:
        (tmp_path / source).write_text("spark.driver.extraJavaOptions -XX:+UseG1GC\n")
    monkeypatch.setattr(os, "environ", environment)
    session._configure_jvm(compiler_options)

    options = shlex.split(environment["SPARK_SUBMIT_OPTS"])
    assert ("-XX:+UseParallelGC" in options) == (source is None)
    command = [session._find_java(), *options, *(["-XX:+UseG1GC"] if source else []), "-version"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, "")


def test_sigterm_removes_the_copies_of_the_input(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    process = subprocess.run(
        [sys.executable, "-c", TERMINATED_PROGRAM], env=environment, capture_output=True, text=True
    )
    assert process.returncode == 143
    assert process.stdout.startswith(str(tmp_path))
    assert not list(tmp_path.iterdir())
