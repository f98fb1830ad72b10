"""A job's terminal output: progress, results and errors."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

from tsum_spark import progress
from tsum_spark.cli.progress_bar import StepDisplay
from tsum_spark.report.terminal import (
    MAX_OUTPUT_WIDTH,
    SCREEN_LINES,
    Layout,
    fit_to_screen,
    make_text,
    render_layout,
    render_terminal,
)
from tsum_spark.report.view import View

_FOOTER_LINES = 1
_stderr_console = Console(stderr=True, highlight=False)
_display = StepDisplay(_stderr_console)


def print_view(view: View, verbose: bool, footer: str = "", is_shortened: bool = True) -> None:
    """Print a view to standard output, in color on a terminal. Unless `verbose`, it is shortened to one screen."""
    stop_progress()
    terminal = Console(highlight=False)
    width = min(terminal.width, MAX_OUTPUT_WIDTH) if sys.stdout.isatty() else MAX_OUTPUT_WIDTH
    layout, footers = Layout(width, verbose, is_brief=is_shortened and not verbose), [footer]
    if layout.is_brief and (shorter := fit_to_screen(view, layout, SCREEN_LINES - _FOOTER_LINES)) != layout:
        layout, footers = shorter, ["Shortened to one screen: --verbose shows all.", footer]
    if sys.stdout.isatty():
        terminal.print(render_terminal(view, layout), width=width)
    else:
        print(render_layout(view, layout))
    if any(footers):
        terminal.print(make_text(" ".join(filter(None, footers)), "dim"), soft_wrap=True)


def print_error(message: str) -> None:
    stop_progress()
    _stderr_console.print(make_text(f"Error: {message}", "red"), soft_wrap=True)


def stop_progress() -> None:
    _display.stop()


@contextmanager
def show_progress(quiet: bool) -> Iterator[None]:
    """Show a progress bar on a terminal. Elsewhere print a line for each step, unless `quiet`."""
    handler: logging.Handler
    if sys.stderr.isatty():
        handler = _CallbackHandler(_display.show_step)
    else:
        handler = logging.NullHandler() if quiet else _CallbackHandler(_print_step)
    progress.logger.setLevel(logging.DEBUG if sys.stderr.isatty() else logging.INFO)
    progress.logger.addHandler(handler)
    try:
        yield
    finally:
        progress.logger.removeHandler(handler)
        stop_progress()


def _print_step(description: str, _share: float | None) -> None:
    _stderr_console.print(make_text(f"{description} ..."), soft_wrap=True)


class _CallbackHandler(logging.Handler):
    def __init__(self, callback: Callable[[str, float | None], None]) -> None:
        super().__init__()
        self._callback = callback

    def emit(self, record: logging.LogRecord) -> None:
        self._callback(record.getMessage(), getattr(record, "share", None))
