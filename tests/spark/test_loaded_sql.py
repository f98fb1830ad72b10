"""SQL in a result file can select rows, and do nothing else."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsum_spark import InputError, load
from tsum_spark.spark.sql import build_equals_sql, quote_identifier
from tsum_spark.spark.sql_validation import check_expression

EXPLANATION = Path(__file__).parents[1] / "stored_format" / "release_0_1_0" / "explanation" / "result.json"
JVM_CALL = "java_method('java.lang.Math', 'abs', -1) = '1'"


def load_edited(directory, types=None, **pattern_fields):
    document = json.loads(EXPLANATION.read_text())
    document["patterns"] = [document["patterns"][0] | pattern_fields]
    document["types"] = types or document["types"]
    (directory / "result.json").write_text(json.dumps(document))
    return load(directory)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (JVM_CALL, "calls the function 'java_method'"),
        ("TRY_REFLECT \n ('a', 'b') = ''", "calls"),
        ("`reflect`('a', 'b') = ''", "calls"),
        ("\"reflect\"('a', 'b') = ''", "calls"),
        ("IDENTIFIER('reflect')('a', 'b') = ''", "calls"),
        ("my_udf(ip)", "calls"),
        ("my_schema.lower(ip) = ''", "calls"),
        ("explode(array(TRUE, TRUE))", "calls"),
        ("ip IN (SELECT ip FROM other)", "SELECT"),
        ("ip IN (TABLE other)", "TABLE"),
        ("exists((FROM other))", "FROM"),
        ("ip IN (MAP(ip) USING 'cat')", "USING"),
        ("TRUE UNION TABLE other", "UNION"),
        ("ip = '${env:HOME}'", "substitution"),
        ("ip = '${a$${tsum.unset}{}'", "substitution"),
        ("TRUE) THEN ip WHEN (TRUE", "unbalanced"),
        ("(TRUE", "unbalanced"),
        ("TRUE; DROP TABLE other", "unsupported syntax"),
        ("TRUE -- comment", "unsupported syntax"),
        ("reflect/**/('a', 'b') = ''", "unsupported syntax"),
        ("ip = 'unterminated", "unsupported syntax"),
        (rf"ip = r'\' OR {JVM_CALL} OR ip = '\''", "calls"),
        (rf"1e+5r'\' OR {JVM_CALL}", "unsupported syntax"),
        (r"a://r'\''", "unsupported syntax"),
    ],
)
def test_anything_but_a_scalar_expression_is_rejected(sql, message):
    with pytest.raises(InputError, match=message):
        check_expression(sql, "The SQL")


@pytest.mark.parametrize(
    "sql",
    [
        "(split_part(slot, '-', 1)) = '728x90' AND (slot LIKE '728x%') = TRUE",
        r"array_contains(split(`ua`, r'[^\w.]+'), 'select(') OR regexp_like(`ua`, '(?i)bot')",
        "(CASE WHEN (a.b[0] > -1.5e-07D) THEN 1.50BD ELSE CAST(c AS DECIMAL(10, 2)) END) NOT IN (1L, .5)",
        "extract(HOUR FROM t) BETWEEN (1) AND 2 AND t + INTERVAL '15' MINUTE * floor(x / 900) < DATE'2026-03-01'",
        "exists(tags, tag -> tag <=> \"a\") AND values IS DISTINCT FROM (größe || 'x')",
    ],
)
def test_ordinary_expressions_are_accepted(sql):
    assert check_expression(sql, "The SQL") is None


@given(st.text("a`'\"\\${}()r-/*;\n"), st.text("a`'\"\\${}()r-/*;\n") | st.floats() | st.datetimes() | st.integers())
def test_any_column_name_and_value_is_accepted(name, value):
    assert check_expression(build_equals_sql(quote_identifier(name), value), "The SQL") is None


@pytest.mark.parametrize("field", ["where", "baseline_where"])
@pytest.mark.parametrize("method", ["label", "with_evidence"])
def test_loaded_result_with_a_jvm_call_opens_but_does_not_run(spark, tmp_path, method, field):
    result = load_edited(tmp_path, **{field: JVM_CALL})
    with pytest.raises(InputError, match=f"`{field}` of pattern .* calls the function 'java_method'"):
        getattr(result, method)(spark.sql("SELECT 'a' AS ip"))


def test_where_cannot_add_a_case_branch(spark, tmp_path):
    result = load_edited(tmp_path, where="TRUE THEN ip WHEN TRUE", conditions=[])
    with pytest.raises(InputError, match="do not fit"):
        result.label(spark.sql("SELECT 'a' AS ip"))


def test_column_type_cannot_contain_an_expression(spark, tmp_path):
    result = load_edited(tmp_path, types=[{"column": "ip", "type": f"int) + int({JVM_CALL}"}])
    with pytest.raises(InputError, match="invalid type"):
        result.label(spark.sql("SELECT 'a' AS ip"))


def test_sql_from_the_callers_own_process_is_not_restricted(spark):
    result = load(EXPLANATION)
    pattern = replace(result.patterns[0], where=JVM_CALL, conditions=())
    assert replace(result, patterns=(pattern,)).label(spark.range(1)).first().pattern_id == pattern.id
