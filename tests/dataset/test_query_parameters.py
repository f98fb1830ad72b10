"""A URL's frequent query parameters as columns, timings as ranges, and secrets as neither."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import types as T

import tsum_spark
from tsum_spark.dataset.head import infer_column_types
from tsum_spark.dataset.named_parameters import check_named_parameters
from tsum_spark.dataset.options import DatasetOptions
from tsum_spark.dataset.preparation import prepare_dataset
from tsum_spark.inference.column_roles import is_timing
from tsum_spark.inference.query_parameters import find_frequent_parameters, find_secret_names
from tsum_spark.spark.column_ref import ColumnRef

TOKEN = "s3cr3tvalue"


def generate_clicks(seed, row_count, publisher=None):
    rng = np.random.default_rng(seed)
    publishers = [publisher] * row_count if publisher else [f"p{index}" for index in rng.integers(0, 8, row_count)]
    delays = rng.lognormal(8, 1, row_count).astype(int)
    return pd.DataFrame(
        {
            "url": [f"/c?v=1&pub={name}&wait={delay}#x" for name, delay in zip(publishers, delays, strict=True)],
            "country": rng.choice(["DE", "FR", "US"], row_count),
        }
    )


def test_only_frequent_varied_parameters_that_are_no_secrets_become_columns():
    urls = [f"https://x.test/c?pub={index % 3}&v=1&api_key={index}&a.b[]={index}" for index in range(95)]
    urls += [f"/c?rare={index}" for index in range(4)] + [None]
    assert find_frequent_parameters(pa.array(urls)) == ("a.b[]", "pub")
    assert find_frequent_parameters(pa.array(["Mozilla/5.0", "a=1", "a=2"])) == ()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/a?page=2&access_token=x", ("access_token",)),
        ("/a?next=%2Fb%3Ftoken%3Dx", ("token",)),
        ("/a?user[password]=x", ("password",)),
        ('{"password": "x", "user": "y"}', ("password",)),
        ("/a?sid=7", ()),
        ("/a?sid=" + "7" * 32, ("sid",)),
        ("/a?page=token", ()),
    ],
)
def test_secret_names_are_found(text, expected):
    assert find_secret_names(pa.array([text, "/"])) == expected


def test_timings_are_told_from_ids_by_name_or_distribution():
    rng = np.random.default_rng(0)
    assert is_timing("x", rng.lognormal(8, 1, 3000).round())
    assert is_timing("latency_ms", rng.integers(1, 50, 3000))
    assert not is_timing("x", rng.integers(0, 100_000, 3000))
    assert not is_timing("x", rng.zipf(1.2, 3000))
    assert not is_timing("bytes", rng.lognormal(8, 1, 3000).round())


def test_a_parameter_has_its_own_type():
    urls = pa.array(generate_clicks(0, 1000)["url"].tolist())
    types = infer_column_types([ColumnRef("url", "`url`", T.StringType())], {"url": urls})
    assert types["url"].parameters == ("pub", "wait")
    assert types["url.wait"].is_integer
    assert "url.pub" not in types


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["country", "url", "url.pub", "url.wait"]),
        ({"exclude": ["url.wait"]}, ["country", "url", "url.pub"]),
        ({"exclude": ["url"]}, ["country"]),
        ({"columns": ["url", "url.v"]}, ["url", "url.v"]),
    ],
)
def test_parameters_can_be_named_and_excluded(spark, options, expected):
    dataset = prepare_dataset(generate_clicks(0, 400), DatasetOptions(**options)).bind_graphs()
    assert [graph.attribute.name for graph in dataset.graphs] == expected


@pytest.mark.parametrize(
    "options",
    [{"columns": ["url.typo"]}, {"exclude": "url.typo"}, {"hierarchies": {"url.typo": "ip"}}, {"outcome": "url.typo"}],
)
def test_a_parameter_that_no_row_has_is_refused(spark, options):
    frame = spark.range(5).selectExpr("'/c?pub=1' AS url")
    with pytest.raises(tsum_spark.InputError, match=rf"no column 'url\.typo'.* in {next(iter(options))}="):
        tsum_spark.summarize(frame, **options)


def test_a_parameter_of_one_row_in_one_table_is_accepted(spark):
    rare = spark.range(5000).selectExpr("IF(id = 4999, '/c?rare=1', '/') AS url")
    absent, options = rare.where("url = '/'"), DatasetOptions(columns=["url.rare"])
    check_named_parameters(options, absent, rare)
    with pytest.raises(tsum_spark.InputError, match=r"no column 'url\.rare'"):
        tsum_spark.generalize(absent, columns=["url.rare"])


def test_a_parameter_that_the_first_rows_lack_is_a_cause_and_labels_the_input(spark):
    plain = pd.DataFrame({"url": ["/"] * 3100, "country": "DE"})
    baseline = pd.concat([plain, generate_clicks(1, 2000)], ignore_index=True)
    window = pd.concat([plain, generate_clicks(2, 2000), generate_clicks(3, 900, "p3")], ignore_index=True)
    # A word of the URL cannot tell the two parameters apart.
    for side in window, baseline:
        side["url"] = side["url"].str.replace("v=1", "v=p3")
    result = tsum_spark.explain(window, baseline)
    cause = result.patterns[0]
    assert [(condition.column, condition.value) for condition in cause.conditions] == [("url.pub", "p3")]
    expected = window["url"].map(lambda url: parse_qs(urlsplit(url).query).get("pub") == ["p3"])
    assert (result.label(window).iloc[:, -1] == cause.id).tolist() == expected.tolist()


def test_no_secret_is_stored_and_counts_stay_exact(spark):
    rng = np.random.default_rng(0)
    urls = [f"/page/{index}" for index in rng.integers(0, 30, 3200)] + [f"/api?token={TOKEN}"] * 1500
    table = pd.DataFrame({"url": urls, "api_key": TOKEN, "is_api": [url.startswith("/api") for url in urls]})
    summary = tsum_spark.summarize(table)
    assert TOKEN not in summary.to_json()
    assert [column.column for column in summary.left_out] == ["api_key"]
    [masked] = [pattern for pattern in summary.patterns if "token=" in str(pattern.conditions)]
    assert masked.matched_rows == spark.createDataFrame(table).where(masked.where).count() == 1500
