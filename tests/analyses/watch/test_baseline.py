"""The baseline and the status of a period, from counts alone."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analyses.watch.counts import TUESDAY, assess, build_cause, build_context, build_counts, list_alarm_ids
from tsum_spark.analyses.watch.baseline import estimate_neighbour_baseline
from tsum_spark.core.watch.counts import LevelValue, PeriodCounts
from tsum_spark.results.index import Incident

SATURDAY = TUESDAY.shift(4 * 24)


def build_rate_counts(rows, numerator):
    return replace(build_counts(rows), numerator=build_counts(numerator) if numerator else PeriodCounts())


def build_baseline(*arguments, **options):
    return build_context(*arguments, **options).baseline


def has_sign(*arguments):
    return build_context(*arguments).should_search()


def build_seasonal_counts(day):
    if day.is_weekend:
        return build_counts(2400, carrier=600)
    return build_counts(carrier=300, newsletter=1500 * (day.start.weekday() == 1))


WEEK = [build_counts()] * 7


@pytest.mark.parametrize("day_count", [2, 3, 7])
def test_an_earlier_attack_is_excluded_and_does_not_raise_the_threshold(day_count):
    baseline = build_baseline(build_counts(), [build_counts(bot=9000), *WEEK[: day_count - 1]])
    assert list(baseline.excluded) == TUESDAY.list_earlier_days(day_count)[:1]
    assert baseline.volume.total == pytest.approx(6000)
    assert baseline.volume.min_excess == build_baseline(build_counts(), WEEK[:day_count]).volume.min_excess


@pytest.mark.parametrize("offset", range(7))
def test_every_day_of_a_weekly_cycle_is_quiet_without_a_search(offset):
    interval = TUESDAY.shift(24 * offset)
    period = build_seasonal_counts(interval)
    assert assess(period, build_seasonal_counts, interval=interval).status == "quiet"
    assert not has_sign(period, build_seasonal_counts, interval)


def test_weekday_volume_on_a_saturday_is_a_spike():
    assert assess(build_counts(4800, carrier=1200), build_seasonal_counts, interval=SATURDAY).status == "spike"


def test_a_log_without_a_weekly_cycle_uses_all_its_days():
    assert list(build_baseline(build_counts(), WEEK).periods) == TUESDAY.list_earlier_days(7)


@pytest.mark.parametrize(("day_count", "expected"), [(7, "weekday"), (6, "day-type"), (5, "other-days")])
def test_the_baseline_is_of_the_most_specific_kind_that_the_log_has(day_count, expected):
    assert build_baseline(build_counts(), WEEK[:day_count], SATURDAY).kind == expected


def test_a_ramp_is_compared_with_the_weeks_before_it():
    def build_ramp_counts(day):
        return build_counts(bot=max(14 - (TUESDAY.start - day.start).days, 0) * 100)

    baseline = build_baseline(build_ramp_counts(TUESDAY), build_ramp_counts)
    assert baseline.volume.total == pytest.approx(6000)
    assert has_sign(build_ramp_counts(TUESDAY), build_ramp_counts)


def test_steady_growth_is_no_spike():
    def build_growing_counts(day):
        return build_counts(6000 * 1.12 ** ((day.start - TUESDAY.start).days / 7))

    assert assess(build_counts(), build_growing_counts).status == "quiet"


def test_a_change_that_most_days_share_is_ordinary_unless_it_is_an_incident():
    period, days = build_counts(bot=3000), [*WEEK[:1], *[build_counts(bot=3000)] * 4]
    assert not has_sign(period, days)
    baseline = build_baseline(period, days, incident_excess=dict.fromkeys(TUESDAY.list_earlier_days(4), 3000))
    assert list(baseline.periods) == TUESDAY.list_earlier_days(5)[:1]


def test_the_end_of_an_attack_that_outlasted_the_baseline_is_no_loss_of_rows():
    excess = dict.fromkeys(TUESDAY.list_baseline_candidates(None), 9000)
    baseline = build_baseline(build_counts(), lambda _: build_counts(bot=9000), incident_excess=excess)
    assert baseline.volume.total == pytest.approx(6000)
    assert (baseline.is_contaminated, baseline.missing_sources) == (True, {})


def test_a_flood_does_not_hide_a_second_cause():
    causes = [build_cause(60_000), build_cause(2000, "other")]
    assert list_alarm_ids(assess(build_counts(bot=60_000, other=2000), WEEK, causes)) == {"bot", "other"}


def test_a_log_with_a_variable_mix_has_a_higher_threshold():
    variable = [build_counts(shares={LevelValue(1, f"campaign {day}"): 0.08}) for day in range(7)]
    assert assess(build_counts(bot=600), WEEK, [build_cause(600)]).status == "spike"
    assert assess(build_counts(bot=600), variable, [build_cause(600)]).status == "quiet"


def test_a_column_that_names_the_day_does_not_raise_the_threshold():
    *days, period = [build_counts(shares={LevelValue(1, f"file {day}"): 1.0}) for day in range(8)]
    assert build_baseline(period, days).volume == build_baseline(build_counts(), WEEK).volume
    assert not has_sign(period, days)


def test_a_cause_whose_values_are_all_common_or_all_rare_shows_a_sign():
    assert has_sign(build_counts(5600, large=400), WEEK)
    assert has_sign(build_counts(5400, **{f"ring{index}": 40 for index in range(15)}), WEEK)
    assert has_sign(build_counts(6600), WEEK)


@pytest.mark.parametrize(
    ("rows", "usual", "expected"), [(9000, 6000, "spike"), (6600, 6000, "quiet"), (30, 18, "quiet")]
)
def test_volume_alone_is_a_spike_beyond_the_threshold_and_the_counting_noise(rows, usual, expected):
    assert assess(build_counts(rows), [build_counts(usual)] * 7).status == expected


def test_an_alarm_raised_by_volume_states_the_volume():
    finding = assess(build_counts(9000), WEEK, [build_cause(200)], min_excess=1000).finding
    assert finding.endswith("Raised by volume: 9,000 rows, threshold 7,000.")


def test_min_excess_replaces_the_calibrated_threshold():
    period, causes = build_counts(bot=120), [build_cause(120, material=False)]
    statuses = [assess(period, WEEK, causes, min_excess=value).status for value in (None, "100", "1%", 0.03, 200)]
    assert statuses == ["quiet", "spike", "spike", "quiet", "quiet"]


def test_several_causes_under_the_threshold_can_make_a_spike_together():
    causes = [build_cause(250, name) for name in "abcd"]
    period = assess(build_counts(bot=1000), WEEK, causes)
    assert list_alarm_ids(period) == set("abcd")
    assert period.finding.endswith("combined excess: 1,000 rows, threshold 700.")  # twice 5% of 7,000
    assert assess(build_counts(bot=250), WEEK, causes[:1]).status == "quiet"


@pytest.mark.parametrize(("excess", "lift", "expected"), [(250, 2, "spike"), (130, 50, "spike"), (130, 1.2, "quiet")])
def test_an_open_cause_keeps_its_alarm_under_the_threshold(excess, lift, expected):
    cause = build_cause(excess, lift=lift)
    fields = {"id": "1", "key": "bot", "start": "2026-03-10 12:00", "finding": "", "size": 900}
    incident = Incident(conditions=cause.conditions, directories=("2026-03-10T1200_1h", "2026-03-10T1300_1h"), **fields)
    assert assess(build_counts(bot=excess), WEEK, [cause], incidents=[incident]).status == expected


def test_a_value_that_replaces_another_raises_no_alarm_and_is_not_missing():
    period = build_counts(5900, small=-1770, renamed=1770)
    assert assess(period, WEEK, [build_cause(1770, may_replace="publisher = small")]).status == "quiet"


def test_a_known_value_that_adds_rows_is_no_replacement():
    cause = build_cause(900, baseline_rows=70, may_replace="publisher = other")
    assert assess(build_counts(bot=900), WEEK, [cause]).status == "spike"
    assert assess(build_counts(5100, bot=900), WEEK, [cause]).status == "quiet"


def test_an_acknowledged_cause_raises_no_alarm_by_its_volume_and_hides_no_other():
    period = build_counts(bot=9000)
    acknowledge = [{"values": {"publisher": "bot"}, "reason": "load test", "until": "2026-03-11"}]
    assert assess(period, WEEK, [build_cause(9000)], acknowledge=acknowledge).status == "quiet"
    causes = [build_cause(2000, "other"), build_cause(7000)]
    assert list_alarm_ids(assess(period, WEEK, causes, acknowledge=acknowledge)) == {"other"}


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        (PeriodCounts(), "missing"),
        (build_counts(minutes=range(50)), "partial"),
        (build_counts(minutes=[*range(20), *range(30, 60)]), "partial"),
        (build_counts(3000), "partial"),
        (build_counts(small=-1800), "partial"),
        (build_counts(5200), "quiet"),
    ],
)
def test_a_period_that_lacks_rows_is_never_quiet(period, expected):
    assert assess(period, WEEK).status == expected


def test_a_missing_source_hides_no_attack_and_makes_no_other_source_a_cause():
    assert list_alarm_ids(assess(build_counts(small=-1800, bot=900), WEEK, [build_cause(900)])) == {"bot"}
    larger_share = build_cause(1260, "large", rows=4200, baseline_rows=7 * 4200)
    assert assess(build_counts(small=-1800), WEEK, [larger_share]).status == "partial"


def test_the_return_of_a_source_that_was_missing_a_week_ago_shows_no_sign():
    assert not has_sign(build_counts(), [build_counts(small=-1800), *WEEK[:6]])


def test_a_drop_is_an_alarm_only_in_its_direction():
    period, causes = build_counts(small=-900), [build_cause(-900, "small")]
    statuses = [assess(period, WEEK, causes, direction=name).status for name in ("up", "down", "both")]
    assert statuses == ["quiet", "spike", "spike"]
    assert assess(build_counts(3000), WEEK, direction="down").finding.startswith("Drop: volume fell")
    assert assess(build_counts(9000), WEEK, direction="down").status == "quiet"


@pytest.mark.parametrize(
    ("usual", "rows", "numerator", "expected"),
    [
        (300, 12_000, 600, "quiet"),
        (300, 6000, 600, "spike"),
        (300, 6000, 100, "spike"),
        (4, 6000, 0, "quiet"),
        (0, 6000, 2, "quiet"),
        (0, 6000, 40, "spike"),
    ],
)
def test_a_ratio_is_assessed_by_its_rate_and_not_by_its_volume(usual, rows, numerator, expected):
    days = [build_rate_counts(6000, usual)] * 7
    assert assess(build_rate_counts(rows, numerator), days, direction="both", numerator="failed").status == expected


def test_a_period_that_is_not_over_is_partial():
    assert assess(build_counts(), WEEK, now=TUESDAY.end - timedelta(minutes=1)).status == "partial"


def test_empty_minutes_are_no_gap_in_a_sparse_log_or_one_stamped_on_the_hour():
    sparse_days = [build_counts(60, minutes=range(day % 4, 60, 4)) for day in range(7)]
    assert assess(build_counts(40, minutes=range(0, 45, 2)), sparse_days).status == "quiet"
    assert assess(build_counts(minutes=[0]), [build_counts(minutes=[0])] * 7).status == "quiet"


def test_the_end_of_yesterdays_attack_is_no_loss_of_rows():
    assert assess(build_counts(), [build_counts(bot=30_000)]).status == "quiet"


def test_without_a_whole_earlier_day_there_is_no_baseline():
    assert assess(build_counts(), []).status == "warming-up"
    assert assess(build_counts(), [build_counts(minutes=range(40, 60))]).status == "warming-up"


def test_neighbours_allow_for_the_daily_cycle():
    neighbours = {hour: build_counts(3000 + 2000 * np.sin(hour.start.hour / 4)) for hour in TUESDAY.list_neighbours()}
    assert 6000 < estimate_neighbour_baseline(build_counts(), neighbours).volume.max_total < 14 * 3000
    assert estimate_neighbour_baseline(build_counts(), dict(list(neighbours.items())[:3])) is None


def test_the_hour_that_clocks_repeat_is_no_spike():
    assert assess(replace(build_counts(12_000), duration_ratio=2), WEEK).status == "quiet"


@settings(max_examples=15, deadline=None)
@given(
    rows=st.lists(st.tuples(st.integers(1, 5000), st.integers(0, 3000)), min_size=2, max_size=9),
    largest_amount=st.sampled_from([1.0, 8.0]),
    scale=st.sampled_from([2.0**-7, 2.0**20]),  # about 0.01 and 10^6; powers of two keep ties exact
)
def test_no_status_depends_on_the_unit_of_the_weight(rows, largest_amount, scale):
    def assess_scaled(factor):
        *days, period = (
            replace(counts, timeline=counts.timeline * factor, amounts={factor, largest_amount * factor})
            for counts in (build_counts(ordinary, bot=bot) for ordinary, bot in rows)
        )
        status = assess(period, days, [build_cause(rows[-1][1] * factor)], direction="both").status
        return status, has_sign(period, days), list(build_baseline(period, days).periods)

    assert assess_scaled(scale) == assess_scaled(1.0)
