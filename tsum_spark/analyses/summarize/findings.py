"""The anomalies, largest visitors and dominant values of a summary, with their exact counts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tsum_spark.analyses.anomalies.detection import AnomalySearch
from tsum_spark.core.anomalies.search import SampledAnomaly
from tsum_spark.core.arrays import sum_by_code
from tsum_spark.core.search.axes import Conjunction, Term
from tsum_spark.core.search.significance import compute_rate_ratio_interval
from tsum_spark.dataset.aggregations.pattern_counts import PatternCounts, PatternFilters
from tsum_spark.dataset.dataset import Dataset
from tsum_spark.dataset.http_requests import find_http_columns
from tsum_spark.results.base import round_count
from tsum_spark.results.condition import compute_pattern_id, to_json_scalar
from tsum_spark.results.explanation import ConversionComparison
from tsum_spark.results.pattern import Trait
from tsum_spark.results.summary import Anomaly, Source, Summary
from tsum_spark.spark.columns import describe_column_types
from tsum_spark.spark.sql import join_with_and

_MAX_TRAITS = 3


def list_amounts(dataset: Dataset) -> dict[str, str]:
    """Return SQL for what is summed over each pattern: its rows and, if the table has them, conversions and errors."""
    weight, outcome = dataset.metric.weight.sql, dataset.metric.outcome
    amounts = {"rows": weight}
    if outcome:
        amounts["conversions"] = f"IF({weight} > 0, {outcome.sql}, 0D)"
    if (http := find_http_columns(dataset.columns, [column.name for column in dataset.attributes])).status:
        amounts["errors"] = f"IF({http.build_predicates()['errors']}, {weight}, 0D)"
    return amounts


def list_finding_filters(search: AnomalySearch) -> tuple[list[PatternFilters], list[PatternFilters]]:
    """Return the anomalies, which are counted as a list, and the other patterns that `add_findings` needs."""
    anomalies = [search.space.build_filters(anomaly.candidate.terms) for anomaly in search.anomalies]
    others = [(*item.candidate.terms, trait) for item in search.anomalies for trait in item.traits[:_MAX_TRAITS]]
    others += [(term,) for term in (*search.sources, *search.dominant_terms)]
    return anomalies, list(map(search.space.build_filters, others))


def add_findings(summary: Summary, dataset: Dataset, search: AnomalySearch, counts: PatternCounts) -> Summary:
    """Add what `search` found. It may use columns of `dataset` that the patterns leave out, such as free text.

    `counts` has the sums of `list_amounts`, and its last list is the anomalies.
    """
    amount_names, outcome = list(list_amounts(dataset)), dataset.metric.outcome
    first_match = counts.lists[-1].sum_by_first_match()
    if outcome:
        outcome.check_total(dataset.frame, first_match[:, amount_names.index("conversions")].sum())
    builder = _Builder(search, counts, amount_names, dict(zip(amount_names, first_match[-1].tolist(), strict=True)))
    anomalies = tuple(map(builder.build_anomaly, search.anomalies, first_match[:, 0].tolist()))
    sources = sorted(map(builder.build_source, search.sources), key=lambda source: -source.rows)
    names = {column_type.column for column_type in summary.types} | {source.column for source in sources}
    names |= {condition.column for anomaly in anomalies for condition in anomaly.conditions}
    return replace(
        summary,
        anomalies=anomalies,
        unlisted_anomalies=search.unlisted_count,
        dominant_values=tuple(builder.build_trait((), term, summary.rows) for term in search.dominant_terms),
        top_sources=tuple(sources),
        visitor_column=search.visitor_column,
        outcome=outcome.name if outcome else None,
        sampled=not search.is_complete,
        types=describe_column_types(column for column in dataset.attributes if column.name in names),
    )


@dataclass(frozen=True)
class _Builder:
    search: AnomalySearch
    counts: PatternCounts
    amount_names: Sequence[str]
    ordinary_sums: Mapping[str, float]  # of the rows of no anomaly

    def build_anomaly(self, anomaly: SampledAnomaly, first_match_rows: float) -> Anomaly:
        candidate, conditions = anomaly.candidate, self.search.decode_conditions(anomaly)
        sums = self._get_sums(*candidate.terms)
        outcome, expected = self._compare_conversions(sums), _round_estimate(candidate.expected)
        if outcome and candidate.basis == "conversions":
            expected = min(_round_estimate(sums["rows"] * outcome.observed / outcome.expected), sums["rows"])
        return Anomaly(
            id=compute_pattern_id(conditions),
            conditions=conditions,
            where=join_with_and(self.search.space.build_filters(candidate.terms)),
            matched_rows=round_count(sums["rows"]),
            rows=round_count(first_match_rows),
            expected=expected,
            excess=round_count(sums["rows"] - expected),
            basis=candidate.basis,
            traits=tuple(
                self.build_trait(candidate.terms, term, sums["rows"]) for term in anomaly.traits[:_MAX_TRAITS]
            ),
            time_column=conditions[-1].column if self.search.find_interval_term(anomaly) else None,
            visitors=anomaly.visitor_count,
            peak_rate=anomaly.peak_rate and _round_estimate(anomaly.peak_rate),
            timer_seconds=anomaly.timer_seconds and _round_estimate(anomaly.timer_seconds),
            outcome=outcome,
            converts_as_usual=anomaly.converts_as_usual,
        )

    def build_trait(self, pattern: Conjunction, term: Term, total_rows: float) -> Trait:
        predicate, rows = self.search.space.decode_term(term), self._get_sums(*pattern, term)["rows"]
        return Trait(predicate.condition, float(f"{rows / total_rows:.9g}"), round_count(rows), predicate.where)

    def build_source(self, term: Term) -> Source:
        space, sums, user_agent = self.search.space, self._get_sums(term), None
        if space.user_agents:
            (codes, values), is_match = space.user_agents, term.match_codes(space.axes[term.axis].axis.codes)
            user_agent = values[int(sum_by_code(codes[is_match], space.weights[is_match]).argmax())].as_py()
        predicate, shares = space.decode_term(term), {name: total / sums["rows"] for name, total in sums.items()}
        assert not isinstance(predicate.condition.value, list)
        return Source(
            column=predicate.condition.column,
            value=predicate.condition.value,
            rows=round_count(sums["rows"]),
            where=predicate.where,
            user_agent=user_agent and str(to_json_scalar(user_agent)),
            error_share=shares.get("errors"),
            conversion_share=shares.get("conversions"),
        )

    def _get_sums(self, *terms: Term) -> dict[str, float]:
        sums = self.counts.matched[self.search.space.build_filters(terms)]
        return dict(zip(self.amount_names, sums.tolist(), strict=True))

    def _compare_conversions(self, sums: Mapping[str, float]) -> ConversionComparison | None:
        """Compare a pattern's conversions with those of the rows of no anomaly, if these have any."""
        others = self.ordinary_sums
        if not others.get("conversions"):
            return None
        exposure = sums["rows"] / others["rows"]
        low, high = compute_rate_ratio_interval(sums["conversions"], others["conversions"], exposure)
        estimates = map(_round_estimate, (others["conversions"] * exposure, low, high))
        return ConversionComparison(round_count(sums["conversions"]), *estimates)


def _round_estimate(value: float) -> float:
    return float(f"{value:.3g}")
