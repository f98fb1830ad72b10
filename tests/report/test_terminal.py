"""Shortening a view to one screen."""

import pytest

from tsum_spark.cli.console import print_view
from tsum_spark.report.terminal import Layout, fit_to_screen, render_lines
from tsum_spark.report.view import Figure, Grid, Note, PatternCard, Row, Section, View


def build_cards(name):
    return [
        PatternCard(
            number=number,
            labels=[f"column_{index} = {name}-{number}" for index in range(8)],
            figures=[Figure("Rows", f"{number},000")],
            remarks=["a long remark " * 12],
        )
        for number in range(1, 11)
    ]


VIEW = View(
    job="summarize",
    headline="The finding.",
    sections=[
        Section(title="Anomalies", cards=build_cards("anomaly")),
        Section(title="List", grids=[Grid(["Held back", "Rows"], [Row([f"host-{n}", "1"]) for n in range(40)], 0)]),
        Section(title="Common patterns", cards=build_cards("pattern"), is_minor=True),
    ],
    notes=[Note("A warning.", is_warning=True)],
)


@pytest.mark.parametrize("width", [60, 80, 120])
def test_a_shortened_view_fits_and_keeps_its_finding_and_warnings(width):
    text = "\n".join(map(str, render_lines(VIEW, fit_to_screen(VIEW, Layout(width, is_brief=True), 24))))
    assert len(text.splitlines()) <= 24
    assert max(map(len, text.splitlines())) <= width
    for expected in ("The finding.", "anomaly-3", "3,000", "A warning."):
        assert expected in text


def test_a_job_prints_one_screen_unless_verbose(capsys):
    print_view(VIEW, verbose=False, footer="Report: out/report.html")
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 30
    assert lines[-2:] == ["Shortened to one screen: --verbose shows all.", "Report: out/report.html"]
    print_view(VIEW, verbose=True)
    text = " ".join(capsys.readouterr().out.split())
    assert "host-39" in text
    assert text.count("pattern-10") == 8
