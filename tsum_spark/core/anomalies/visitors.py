"""Single visitors with far more rows than any ordinary visitor has."""

from collections.abc import Iterator

import numpy as np

from tsum_spark.core.anomalies.timeline import TimeBinAxis, Timeline
from tsum_spark.core.anomalies.traffic import Candidate, Traffic, rank_cells
from tsum_spark.core.anomalies.traits import list_shared_terms
from tsum_spark.core.arrays import FloatArray, IntArray, sum_by_code
from tsum_spark.core.search.axes import RangeTerm, Term, ValueTerm, add_terms
from tsum_spark.core.search.significance import MIN_LIFT, PEER_COUNT, compute_outlier_fence, compute_poisson_evidence
from tsum_spark.core.search.time_bins import SECONDS_PER_DAY

_MAX_VISITORS = 3 * PEER_COUNT
# Sessions are short-tailed. Totals are not, since one address may serve many users.
_BURST_FENCE_SPREADS, _TOTAL_FENCE_SPREADS = 3.0, 6.0
_MIN_POLLING_BINS, _MAX_POLLING_BINS, _POLLING_BIN_ROWS = 12, 200, 20
_POLLING_MARGIN = 0.02  # of the duration
_MIN_POLLING_SECONDS, _MIN_POLLING_PERIOD_SECONDS = 1800, 5
_MAX_POLLING_DEVIATION = 0.4  # random arrivals have 0.95
_MIN_SHARED_SHARE, _MAX_BYSTANDER_RATIO = 0.9, 0.1
_MIN_UNION_GROWTH = 1.1
# To the tenth largest session. The maximum applies where many attackers widen the interquartile range themselves.
_MIN_BURST_RATIO, _MAX_BURST_RATIO = 1.4, 15.0
_SESSION_TIMEOUT_SECONDS = 1800
_MAX_MINOR_SHARE = 0.1


def find_polling_rows(traffic: Traffic) -> IntArray:
    """Return the rows of visitors, such as uptime monitors, whose requests are slow and evenly spaced."""
    if traffic.timeline is None:
        return np.empty(0, np.intp)
    axis = traffic.timeline.axis
    polling = [rows for _, rows in _list_largest_visitors(traffic) if _is_polling(axis, rows, traffic.weights)]
    return np.concatenate([np.empty(0, np.intp), *polling])


def find_visitor_bursts(traffic: Traffic) -> list[Candidate]:
    """Return the visitors, largest first, that have a session far larger than those of all ordinary visitors."""
    if (timeline := traffic.timeline) is None:
        return []
    sizes, unit = {}, traffic.unit
    for term, rows in _list_largest_visitors(traffic):
        if (burst := _fit_burst(traffic, timeline, term, rows)) and not _is_discontinued(timeline, burst):
            # A visitor with other large sessions can have two in a row by chance.
            burst_rows = traffic.select(burst.terms, rows)
            session_size, other_session_size = (
                _compute_max_session_size(timeline.axis, part, traffic.weights)
                for part in (burst_rows, np.setdiff1d(rows, burst_rows, assume_unique=True))
            )
            sizes[burst] = session_size - max(other_session_size, session_size * burst.expected / burst.observed)
    peers = np.append(list(sizes.values()), np.full(PEER_COUNT, unit))
    fence = compute_outlier_fence(peers, _BURST_FENCE_SPREADS, _MIN_BURST_RATIO, _MAX_BURST_RATIO)
    return [
        burst
        for burst in sorted(sizes, key=lambda burst: -sizes[burst])
        if sizes[burst] > fence
        and compute_poisson_evidence(burst.observed, MIN_LIFT * max(burst.expected, unit)) > traffic.threshold * unit
    ]


def find_heavy_visitors(traffic: Traffic) -> list[Candidate]:
    """Return the visitors whose total is an outlier. Their expected size is that of the largest other visitor."""
    sizes = {term: float(traffic.weights[rows].sum()) for term, rows in _list_largest_visitors(traffic)}
    fence = compute_outlier_fence(np.array(list(sizes.values())), _TOTAL_FENCE_SPREADS, MIN_LIFT)
    terms, values = list(sizes), list(sizes.values())
    # The outliers are those above the last gap.
    for count in range(len(terms) - 1, 0, -1):
        limit = max(fence, MIN_LIFT * values[count])
        if compute_poisson_evidence(values[count - 1], limit) > traffic.threshold * traffic.unit:
            return [Candidate((term,), sizes[term], values[count]) for term in terms[:count]]
    return []


def generalize_visitor(traffic: Traffic, visitor: Candidate, outliers: list[Candidate]) -> Candidate:
    """Replace `visitor` by a term, such as a subnet or a user agent, that only it and others like it match.

    The term's other rows must be in the same burst or, for a visitor with no burst, belong to `outliers`.
    """
    rows, best = traffic.select(visitor.terms), visitor
    for term, share in list_shared_terms(traffic, rows, traffic.weights):
        if share < _MIN_SHARED_SHARE:
            continue
        term_rows = traffic.select([term])
        if len(visitor.terms) > 1 and traffic.timeline:
            union = _fit_burst(traffic, traffic.timeline, term, term_rows)
            union_rows = traffic.select(union.terms, term_rows) if union else rows
            covered = _compute_max_session_size(traffic.timeline.axis, union_rows, traffic.weights)
        else:
            union = Candidate((term,), float(traffic.weights[term_rows].sum()), visitor.expected)
            covered = sum(traffic.weights[traffic.select(outlier.terms, term_rows)].sum() for outlier in outliers)
        is_specific = traffic.weights[term_rows].sum() - covered <= _MAX_BYSTANDER_RATIO * covered
        if union and is_specific and union.observed > _MIN_UNION_GROWTH * best.observed:
            is_included = (
                traffic.weights[traffic.select(union.terms, rows)].sum() >= _MIN_SHARED_SHARE * visitor.observed
            )
            best = union if is_included else best
    return best


def _list_largest_visitors(traffic: Traffic) -> Iterator[tuple[ValueTerm, IntArray]]:
    if traffic.visitor_axis is None:
        return
    axis = traffic.axes[traffic.visitor_axis]
    codes, ranks = rank_cells(np.append(0, sum_by_code(axis.codes, traffic.weights, axis.size)[1:]), _MAX_VISITORS, 0)
    rows = traffic.rows[ranks[axis.codes[traffic.rows]] > 0]
    rows = rows[np.argsort(ranks[axis.codes[rows]], kind="stable")]
    groups = np.split(rows, np.flatnonzero(np.diff(axis.codes[rows])) + 1)
    for code, group in zip(codes.tolist(), groups, strict=False):
        yield ValueTerm(traffic.visitor_axis, (code,)), group


def _fit_burst(traffic: Traffic, timeline: Timeline, term: Term, rows: IntArray) -> Candidate | None:
    weights, visits = timeline.sum_by_bin(rows, traffic.weights), timeline.sum_by_bin(rows, traffic.visits)
    if not weights.any():
        return None
    # Scaled to a negligible part of the volume, so that the interval does not depend on the visitor's size.
    counts = weights * (timeline.exposures[1:].min() / weights.max() / 10)
    if not (interval := timeline.find_interval(counts, MIN_LIFT)):
        return None
    interval = timeline.extend_interval(counts, interval)
    observed = float(weights[interval.low : interval.high].sum())
    return Candidate(add_terms((term,), interval), observed, timeline.predict(weights, visits, interval))


def _is_discontinued(timeline: Timeline, burst: Candidate) -> bool:
    """Return whether `burst` is slow traffic that ran for over a day from the start of the log, and then stopped."""
    [interval] = (term for term in burst.terms if isinstance(term, RangeTerm))
    start, end = timeline.axis.get_bounds(interval)
    is_slow = end - start > max(SECONDS_PER_DAY, _MIN_POLLING_PERIOD_SECONDS * burst.observed)
    return is_slow and bool(timeline.axis.elapsed[interval.low] <= _POLLING_MARGIN)


def _compute_max_session_size(axis: TimeBinAxis, rows: IntArray, weights: FloatArray) -> float:
    """Return the size of the largest session in `rows`; for a session of over a day, its rows per day."""
    rows = rows[axis.codes[rows] > 0]
    if not len(rows):
        return 0.0
    rows, firsts = _split_sessions(axis, rows)
    seconds = axis.starts[axis.codes[rows] - 1]
    days = (np.maximum.reduceat(seconds, firsts) - seconds[firsts]) / SECONDS_PER_DAY
    return float((np.add.reduceat(weights[rows], firsts) / np.maximum(days, 1)).max())


def _split_sessions(axis: TimeBinAxis, rows: IntArray) -> tuple[IntArray, IntArray]:
    """Return `rows`, which all have a time, in time order, and the index in them of each session's first row."""
    rows = rows[np.argsort(axis.codes[rows], kind="stable")]
    gaps = np.diff(axis.starts[axis.codes[rows] - 1])
    return rows, np.append(0, np.flatnonzero(gaps > max(_SESSION_TIMEOUT_SECONDS, axis.step)) + 1)


def _drop_minor_sessions(axis: TimeBinAxis, rows: IntArray) -> IntArray:
    """Drop the smallest sessions, up to `_MAX_MINOR_SHARE` of `rows`: a monitor's address may also browse."""
    rows, firsts = _split_sessions(axis, rows)
    sizes = np.diff(firsts, append=len(rows))
    row_session_sizes = np.repeat(sizes, sizes)
    return rows[row_session_sizes >= int(np.quantile(row_session_sizes, _MAX_MINOR_SHARE, method="lower"))]


def _is_polling(axis: TimeBinAxis, rows: IntArray, weights: FloatArray) -> bool:
    rows = rows[axis.codes[rows] > 0]
    if len(rows) < 2 * _MIN_POLLING_BINS:
        return False
    rows = _drop_minor_sessions(axis, rows)
    codes = axis.codes[rows]
    # Polling that both starts and stops within the log is an event.
    if axis.elapsed[codes.min()] > _POLLING_MARGIN and axis.elapsed[codes.max() + 1] < 1 - _POLLING_MARGIN:
        return False
    seconds = axis.starts[codes - 1] - axis.starts[codes.min() - 1]
    duration, total = int(seconds.max()), weights[rows].sum()
    if duration < max(_MIN_POLLING_SECONDS, _MIN_POLLING_PERIOD_SECONDS * total):
        return False
    bin_count = np.clip(total // _POLLING_BIN_ROWS, _MIN_POLLING_BINS, _MAX_POLLING_BINS)
    counts = sum_by_code(seconds // (max(int(duration / bin_count) // axis.step, 1) * axis.step), weights[rows])
    counts = counts[counts > 0]
    if len(counts) < _MIN_POLLING_BINS:
        return False
    # The median of successive differences ignores outages and changes of the polling period.
    return bool(np.median(np.abs(np.diff(counts))) < _MAX_POLLING_DEVIATION * np.sqrt(np.median(counts)))
