"""The progress bar on a terminal."""

import os
import pty
import subprocess
import sys

PROGRAM = """
from tsum_spark.cli.console import show_progress
from tsum_spark.progress import log_share_done, log_step

with show_progress(quiet=False):
    log_share_done("Reached 2026-03-10 14:00", 0.4)
    log_step("Reading [bold]a.log?token=abc123")
"""


def test_a_backfill_keeps_its_share_during_the_steps_of_a_period():
    controller, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    subprocess.run([sys.executable, "-c", PROGRAM], stderr=terminal, env=environment, check=True)
    os.close(terminal)
    output = os.read(controller, 65536).decode()
    os.close(controller)
    assert "40%" in output.partition("Reading [bold]a.log?token=REDACTED")[2]
