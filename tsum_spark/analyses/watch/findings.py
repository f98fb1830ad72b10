"""The sentence that states a period's status."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsum_spark.analyses.watch.baseline import Baseline
from tsum_spark.core.watch.counts import PeriodCounts
from tsum_spark.report.formatting import format_condition, format_count, format_estimate, format_pattern, format_share
from tsum_spark.report.rate_format import RateFormat
from tsum_spark.results.explanation import Cause
from tsum_spark.results.period import MissingSource, WatchedCause

_MAX_NAMED_SOURCES = 3


@dataclass(frozen=True)
class FindingFormatter:
    counts: PeriodCounts
    baseline: Baseline | None
    missing_sources: Sequence[MissingSource] = ()
    weight: str | None = None  # the name of what `counts` sums
    numerator: str | None = None

    def format_missing(self) -> str:
        usual = f", where {format_estimate(self.baseline.volume.total)} are usual" if self.baseline else ""
        return f"The log has no rows in this period{usual}."

    def format_partial(self) -> str:
        if not self.missing_sources:
            return f"Only part of the period has arrived, or traffic fell: {self._format_volume()}."
        sources = "; ".join(
            f"{format_condition(source.condition)}, usually {format_share(source.usual_share)} of the traffic"
            for source in self.missing_sources[:_MAX_NAMED_SOURCES]
        )
        return f"Only part of the period has arrived: {self._format_volume()}. Missing: {sources}."

    def format_quiet(self, causes: Sequence[WatchedCause]) -> str:
        acknowledged_count = sum(bool(cause.acknowledged) for cause in causes)
        counts = (acknowledged_count, "acknowledged"), (len(causes) - acknowledged_count, "smaller")
        listed = " and ".join(f"{count} {kind}" for count, kind in counts if count)
        return f"Quiet: {self._format_metric()}." + (f" Changes listed: {listed}." if listed else "")

    def format_total_change(self, sign: int, disjoint_columns: Sequence[str]) -> str:
        """`disjoint_columns` were not searched, as the period and its baseline have no value of them in common."""
        label, verb = ("Spike", "rose") if sign > 0 else ("Drop", "fell")
        change = f"no one segment {verb}, but all did" if self.numerator else f"volume {verb}, with no one cause"
        if disjoint_columns:
            change = f"the total {verb}, and the rows have none of the usual values of {', '.join(disjoint_columns)}"
        return f"{label}: {change}: {self._format_metric()}."

    def format_alarms(self, alarms: Sequence[Cause]) -> str:
        """`alarms` are all rises or all drops."""
        assert self.baseline
        largest, more_count = max(alarms, key=lambda cause: abs(cause.excess)), len(alarms) - 1
        pattern = format_pattern(largest.conditions)
        if more_count:
            pattern += f", with {more_count} more {'cause' if more_count == 1 else 'causes'}"
        label, amount = "Spike" if largest.excess > 0 else "Drop", format_estimate(abs(largest.excess))
        if self.numerator:
            contribution = self._rate_format.format_difference(abs(largest.excess) / self.counts.rows)
            verb = "added" if largest.excess > 0 else "removed"
            return f"{label}: {self._format_metric()}; {contribution} was {verb} by {pattern}."
        if largest.excess > 0:
            share = format_share(largest.excess / (self.counts.rows or largest.excess))
            return f"{label}: {amount} excess {self._unit}, {share} of the period, have {pattern}."
        share = format_share(-largest.excess / (self.baseline.volume.total or -largest.excess))
        return f"{label}: {amount} fewer {self._unit} than expected, {share} of the usual total, have {pattern}."

    def format_trigger(self, measure: str, observed: float, threshold: float) -> str:
        """State what raised an alarm in which no single cause reached its own threshold."""
        amount = f"{format_estimate(observed)} {f'in {self.numerator}' if self.numerator else self._unit}"
        return f"Raised by {measure}: {amount}, threshold {format_estimate(threshold)}."

    @property
    def _unit(self) -> str:
        return f"in {self.weight}" if self.weight else "rows"

    @property
    def _rate_format(self) -> RateFormat:
        assert self.counts.numerator
        return RateFormat.from_sums([(self.counts.numerator.rows, self.counts.rows)])

    def _format_volume(self) -> str:
        assert self.baseline
        usual = format_estimate(self.baseline.volume.total)
        return f"{format_count(self.counts.rows)} {self._unit}, where {usual} are usual"

    def _format_metric(self) -> str:
        if not (self.baseline and self.baseline.numerator and self.counts.numerator and self.counts.rows):
            return self._format_volume()
        totals = self.counts.numerator.rows, self.baseline.numerator.total
        observed, usual = (self._rate_format.format_value(total / self.counts.rows) for total in totals)
        return f"the rate of {self.numerator} is {observed}, where {usual} is usual"
