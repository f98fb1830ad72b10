"""`summarize` on Spark against recounts that share nothing with it."""

import math
import random
from collections import Counter

import pytest

from tests.analyses.summarize.oracle import Paper, matches, remove_matches, sum_weight
from tests.analyses.summarize.tables import generate_table, list_patterns, to_arrow, to_weighted_arrow
from tsum_spark import summarize
from tsum_spark.spark.session import to_spark_frame

pytestmark = pytest.mark.usefixtures("spark")


def assert_recounts(summary, paper):
    left = paper.table
    for pattern, stated in zip(list_patterns(summary), summary.patterns, strict=True):
        assert stated.matched_rows == sum_weight(paper.table, pattern)
        assert stated.rows == sum_weight(left, pattern)
        assert stated.footprint_bits == pytest.approx(stated.rows * paper.compute_size(pattern), rel=1e-11)
        assert stated.saving_bits == pytest.approx(paper.compute_saving(pattern, left), rel=1e-11)
        shares = [sum_weight(paper.table, [condition]) / summary.rows for condition in pattern]
        assert stated.independent_rows == pytest.approx(summary.rows * math.prod(shares))
        left = remove_matches(left, pattern)
    assert (summary.rows, summary.rest.rows) == (sum_weight(paper.table), sum_weight(left))
    assert {column.name: column.bits for column in summary.columns} == paper.widths
    assert summary.bits.total == pytest.approx(paper.compute_total_bits(list_patterns(summary)), rel=1e-11)


@pytest.mark.parametrize("seed", range(8))
def test_a_small_table_gets_the_papers_result(seed):
    table = generate_table(seed)
    paper = Paper(table)
    lists = [paper.marshal(paper.expand_locally()), paper.marshal(paper.hunt_spikes())]
    names = ["local-expansion", "spike-hunting"]
    summary = summarize(
        to_weighted_arrow(table), weight="n", strategies=names, max_patterns=None, auto_hierarchies=False
    )
    assert list_patterns(summary) == min(lists, key=paper.compute_total_bits)
    assert [strategy.total_bits for strategy in summary.strategies] == pytest.approx(
        list(map(paper.compute_total_bits, lists)), rel=1e-11
    )
    assert_recounts(summary, paper)


@pytest.mark.parametrize("seed", [4, 5, 6, 7])
def test_a_sampled_table_gets_exact_counts_and_costs(seed):
    rng = random.Random(seed)
    table = [(row | {"noise": str(rng.randrange(30))}, rows) for row, rows in generate_table(seed, max_rows=900)]
    summary = summarize(to_weighted_arrow(table), weight="n", sample_rows=25, auto_hierarchies=False)
    assert summary.patterns
    assert all(column.estimated for column in summary.columns)
    # The counts are exact, but a sample of 25 rows only estimates each column's width.
    paper, widths = Paper(table), {column.name: column.bits for column in summary.columns}
    assert widths == pytest.approx(paper.widths, abs=1)
    paper.widths = widths
    assert_recounts(summary, paper)


def test_a_list_too_long_to_count_in_every_combination_is_exact_too():
    rng = random.Random(0)
    rows = [
        {"a": f"a{(kind := rng.randrange(30))}", "b": f"b{kind}", "c": str(rng.randrange(200))} for _ in range(3000)
    ]
    table = [(row, 1) for row in rows]
    summary = summarize(to_arrow(table), sample_rows=800, max_patterns=40)
    assert len(summary.patterns) >= 30
    assert_recounts(summary, Paper(table))


def test_each_where_selects_its_rows_whatever_the_names_and_values():
    for seed in (8, 12, 16):
        table = generate_table(seed, max_rows=200)
        frame = to_spark_frame(to_arrow(table))
        summary = summarize(frame, max_patterns=None)
        counted = frame.selectExpr(*(f"count_if({pattern.where})" for pattern in summary.patterns)).first()
        assert list(counted) == [sum_weight(table, pattern) for pattern in list_patterns(summary)]


class Bits:
    def __init__(self):
        self.digits, self.read = "", 0

    def put(self, number, width):
        self.digits += f"{number:0{width}b}" if width else ""

    def take(self, width):
        self.read += width
        return int(self.digits[self.read - width : self.read] or "0", 2)

    def put_count(self, count):
        width = math.ceil(math.log2(count + 2))
        self.put(2**width - 2, width)
        self.put(count, width)

    def take_count(self):
        width = 1
        while self.take(1):
            width += 1
        return self.take(width)


def compute_bit_width(choices):
    return math.ceil(math.log2(len(choices)))


def rebuild(rows, summary, levels):
    """Write the rows as the summary says, and read them back. `levels` has each column's functions, by level name."""
    domains = {column: list({row[column] for row in rows}) for column in levels}

    def list_members(column, level, member):
        group = levels[column][level]
        return [value for value in domains[column] if group(value) == group(member)]

    bits, left = Bits(), rows
    for conditions in [*(pattern.conditions for pattern in summary.patterns), ()]:
        matched_rows = [r for r in left if all(levels[c.column][c.level](r[c.column]) == c.value for c in conditions)]
        left = [row for row in left if row not in matched_rows]
        if not matched_rows:
            continue
        choices, stated = dict(domains), {condition.column: condition.level for condition in conditions}
        for column in levels:
            bits.put(column in stated, 1)
            if column in stated:
                bits.put(list(levels[column]).index(stated[column]), compute_bit_width(levels[column]))
                bits.put(domains[column].index(matched_rows[0][column]), compute_bit_width(domains[column]))
                choices[column] = list_members(column, stated[column], matched_rows[0][column])
        bits.put_count(len(matched_rows))
        for row in matched_rows:
            for column, values in choices.items():
                bits.put(values.index(row[column]), compute_bit_width(values))

    rebuilt = []
    while bits.read < len(bits.digits):
        choices = dict(domains)
        for column in levels:
            if bits.take(1):
                level = list(levels[column])[bits.take(compute_bit_width(levels[column]))]
                choices[column] = list_members(
                    column, level, domains[column][bits.take(compute_bit_width(domains[column]))]
                )
        for _ in range(bits.take_count()):
            rebuilt.append({column: values[bits.take(compute_bit_width(values))] for column, values in choices.items()})
    assert Counter(tuple(row.items()) for row in rebuilt) == Counter(tuple(sorted(row.items())) for row in rows)
    return len(bits.digits)


@pytest.mark.parametrize("seed", [0, 4, 8, 12])
def test_a_table_is_rebuilt_from_its_encoding_at_the_claimed_number_of_bits(seed):
    table = generate_table(seed, max_rows=200)
    summary = summarize(to_arrow(table), auto_hierarchies=False)
    levels = {column: {column: lambda value: value} for column in sorted(table[0][0])}
    assert any(matches(row, pattern) for row, _ in table for pattern in list_patterns(summary))
    assert rebuild([row for row, _ in table], summary, levels) == summary.bits.total


def test_a_coarser_level_pays_its_honest_price():
    rng = random.Random(1)
    rows = [{"code": f"{rng.choice('aaabcdef')}{rng.randrange(7)}", "os": rng.choice("xxy")} for _ in range(400)]
    summary = summarize(to_arrow([(row, 1) for row in rows]), hierarchies={"code": "sql:letter=left(code, 1)"})
    levels = {"code": {"code": str, "letter": lambda code: code[0]}, "os": {"os": str}}
    assert any(condition.level == "letter" for pattern in summary.patterns for condition in pattern.conditions)
    assert rebuild(rows, summary, levels) == summary.bits.total
