from tsum_spark.report.chart import build_timeline_chart
from tsum_spark.results.evidence import TimelineAxis

AXIS = TimelineAxis("time", "2026-03-10 22:00:00", 3600)


def test_findings_are_stacked_on_the_other_rows_and_marked_only_where_they_are_visible():
    chart = build_timeline_chart(AXIS, "Rows", [10, 100, 50, -25], (), "", {1: [0, 5, 25, 0], 2: [0, 10, 0, 0]})
    # The scale runs from 100 at the top to -25 at the bottom, so one row is 0.8 high.
    assert chart.bars[1].segments == [(1, 0, 4), (2, 4, 8), (None, 12, 68)]
    assert chart.bars[3].segments == [(None, 80, 20)]
    assert chart.markers == [("1", 62.5, 40)]


def test_ticks_are_at_round_values_and_times():
    chart = build_timeline_chart(AXIS, "Rows", [10, 1234, 50, 0], (), "", {})
    assert [tick.text for tick in chart.value_ticks] == ["0", "500", "1,000"]
    assert [tick.text for tick in chart.time_ticks] == ["22:00", "23:00", "11 Mar", "01:00"]
