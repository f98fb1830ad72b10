"""Tables too large to go to the driver whole."""

import uuid

import pytest

from tsum_spark import summarize


def generate_clicks(spark, rows):
    def build_skewed_sql(salt, values):
        return f"int({values} * pow(pmod(xxhash64(id, {salt}), 100000) / 100000, 3))"

    return spark.range(rows).selectExpr(
        f"concat('10.', {build_skewed_sql(1, 4)}, '.', {build_skewed_sql(2, 250)}, '.', pmod(xxhash64(id), 250)) AS ip",
        f"{build_skewed_sql(3, 300)} AS publisher",
        f"nullif({build_skewed_sql(3, 300)} % 40, 3) AS campaign",
        f"{build_skewed_sql(4, 12)} AS os",
        f"0.1D * (1 + {build_skewed_sql(5, 9)}) AS clicks",
    )


@pytest.mark.parametrize("weight", [None, "clicks"])
def test_the_same_rows_give_the_same_result_in_any_order_and_partitioning(spark, weight):
    table = generate_clicks(spark, 20_000)
    shuffled = table.repartition(5).sortWithinPartitions("os", "ip").select(*reversed(table.columns))
    first, second = (summarize(frame, weight=weight, sample_rows=2000).to_dict() for frame in (table, shuffled))
    assert first == second
    assert first["patterns"]


def test_one_tuple_repeated_a_million_times_is_found_in_any_order(spark):
    people = generate_clicks(spark, 100_000).drop("clicks")
    bot = spark.range(1_000_000).selectExpr("'9.9.9.9' AS ip", "777 AS publisher", "77 AS campaign", "7 AS os")
    first, second = (
        summarize(table, sample_rows=2000, auto_hierarchies=False)
        for table in (people.union(bot), bot.union(people).coalesce(3))
    )
    assert first.to_dict() == second.to_dict()
    assert [condition.value for condition in first.patterns[0].conditions] == [77, "9.9.9.9", 7, 777]
    assert (first.patterns[0].rows, first.rows) == (1_000_000, 1_100_000)


def test_the_number_of_passes_is_the_same_for_5_patterns_as_for_50(spark):
    def count_jobs(max_patterns):
        group = uuid.uuid4().hex
        spark.sparkContext.setJobGroup(group, "counted")
        summary = summarize(generate_clicks(spark, 30_000), max_patterns=max_patterns, sample_rows=10_000)
        spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
        assert len(summary.patterns) > 0.8 * max_patterns
        return len(spark.sparkContext.statusTracker().getJobIdsForGroup(group))

    # A look at the first rows, then three passes. Spark runs each shuffle as a job of its own.
    assert 4 <= count_jobs(5) == count_jobs(50) <= 8


def test_distinct_values_are_estimated_to_a_power_of_two_and_marked(spark):
    table = spark.range(200_000).selectExpr("id % 90000 AS many", "id % 7 AS few")
    few, many = summarize(table, sample_rows=10_000).columns
    assert (few.distinct, few.estimated) == (7, True)
    assert 45_000 < many.distinct < 180_000


def test_many_rows_of_few_kinds_go_whole(spark):
    summary = summarize(spark.range(200_000).selectExpr("id % 5 AS a", "id % 10 AS b"))
    assert [(column.distinct, column.estimated) for column in summary.columns] == [(5, False), (10, False)]
    assert [pattern.rows for pattern in summary.patterns] == [20_000] * 10


def test_first_rows_that_are_unlike_the_rest_do_not_decide_the_hierarchies(spark):
    table = spark.range(12_000, numPartitions=1).selectExpr(
        "IF(id < 4000, NULL, concat('10.0.', id % 3, '.', id % 251)) AS client"
    )
    assert [(hierarchy.column, hierarchy.kinds) for hierarchy in summarize(table).hierarchies] == [("client", ("ip",))]
