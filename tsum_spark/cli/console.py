"""A job's terminal output: progress, results and errors."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from tsum_spark import progress
from tsum_spark.report.formatting import sanitize_text
from tsum_spark.report.terminal import MAX_OUTPUT_WIDTH, SCREEN_LINES, Layout, fit_to_screen, make_text, render_lines
from tsum_spark.report.view import View

_FOOTER_LINES = 2
_stderr_console = Console(stderr=True, highlight=False)
_progress = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeElapsedColumn(),
    console=_stderr_console,
    transient=True,
    redirect_stdout=False,
)
_task = _progress.add_task("", total=None)


def print_view(view: View, verbose: bool, footer: str = "", is_shortened: bool = True) -> None:
    """Print a view to standard output, in color on a terminal. Unless `verbose`, it is shortened to one screen."""
    stop_progress()
    terminal = Console(highlight=False, force_jupyter=False)
    width = min(terminal.width, MAX_OUTPUT_WIDTH) if sys.stdout.isatty() else MAX_OUTPUT_WIDTH
    fullest = Layout(width, verbose, is_brief=is_shortened and not verbose)
    layout = fit_to_screen(view, fullest, SCREEN_LINES - _FOOTER_LINES) if fullest.is_brief else fullest
    footers = filter(None, ("Shortened to one screen: --verbose shows all." * (layout != fullest), footer))
    for line in (*render_lines(view, layout), *(make_text(text, "dim") for text in footers)):
        terminal.print(line, soft_wrap=True)


def print_error(message: str) -> None:
    stop_progress()
    _stderr_console.print(make_text(f"Error: {message}", "red"), soft_wrap=True)


def stop_progress() -> None:
    if _progress.live.is_started:
        _progress.stop()


@contextmanager
def show_progress(quiet: bool) -> Iterator[None]:
    """Show a progress bar on a terminal. Elsewhere print a line for each step, unless `quiet`."""
    handler = _ProgressHandler(logging.DEBUG if sys.stderr.isatty() else logging.ERROR if quiet else logging.INFO)
    progress.logger.setLevel(logging.DEBUG)
    progress.logger.addHandler(handler)
    try:
        yield
    finally:
        progress.logger.removeHandler(handler)
        stop_progress()


class _ProgressHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not sys.stderr.isatty():
            _stderr_console.print(make_text(f"{record.getMessage()} ..."), soft_wrap=True)
            return
        # The bar pulses until a step gives the job's share, and keeps that share during later steps.
        share = getattr(record, "share", None)
        _progress.update(_task, description=sanitize_text(record.getMessage()), completed=share, total=share and 1)
        _progress.start()
