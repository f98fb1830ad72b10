import random

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyspark.sql.pandas.types import from_arrow_type

from tsum_spark.inference.column_types import InferredAddress, InferredNumber, InferredTime
from tsum_spark.inference.detection import infer_type
from tsum_spark.spark.column_ref import ColumnRef


def infer_column(name, values):
    array = pa.array(values)
    return infer_type(ColumnRef(name, name, from_arrow_type(array.type)), array)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("agent", ["007", "7", "1e3", "8"]),
        ("zip", ["01.5", "02.5"]),
        ("channel", ["497", "259", "-1"]),
        ("channel", [497.0, 259.0, float("nan")]),
        ("channel", ["497.0", "259.0"]),
        ("user", ["1773151200", "1773151201"]),
        ("time_id", [1773151200]),
        ("time", [1200, 1230]),
        ("time", ["12:30", "12:30:15"]),
        ("appVersion", ["1.2.3.4", "1.2.3.5"]),
        ("os_version", ["14.2", "15.1"]),
        ("client", ["1.2.26", "10.11.12"]),
        ("mac", ["00:1a:2b:3c:4d:5e"]),
        ("note", ["10.0.0.1", "2026-03-10", "1.5", "other"]),
        ("empty", [None]),
        ("agent", ["Mozilla/5.0 (KHTML, like Gecko) Chrome/120.0.0.0 Safari/537.36"]),
        ("url", ["http://10.0.0.1:80/a", "/b?ip=10.0.0.1"]),
        ("message", ["timeout from 10.0.0.1", "std::vector"]),
        ("network", ["4G", "5G"]),
        ("slot", ["p1", "v1.2", "728x90", "1.5K"]),
        ("response_time", [41000, 46091]),
        ("visits_per_day", [46091]),
        ("day", [3, 4]),
    ],
)
def test_codes_and_versions_stay_categories(name, values):
    assert infer_column(name, values) is None


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("x", ["10.0.0.1", "::1", "10.0.0.2", "unknown"], InferredAddress()),
        ("x", [*(f"10.0.0.{host}" for host in range(9)), *["-"] * 90], InferredAddress()),
        ("x", ["2026-03-10", "2026-03-10 03:00:00"], InferredTime(("iso",))),
        ("x", ["2026-03-10T03:00:00Z", "2026-03-10 03:00:00.5+01:00"], InferredTime(("iso-offset",))),
        ("createdAt", [1773151200], InferredTime(("epoch",))),
        ("event_ts", ["1773151200123"], InferredTime(("epoch-ms",))),
        ("timestamp", [1773151200123456789], InferredTime(("epoch-ns",))),
        ("msec", ["1773151200.123"], InferredTime(("epoch",))),
        ("hour", [2026031003.0], InferredTime(("yyyyMMddHH",))),
        ("date", [20260310], InferredTime(("yyyyMMdd",))),
        ("x", [0.5, 20.25, 90.0], InferredNumber(magnitude=1)),
        ("x", ["192.0.2.1:80", "[2001:db8::1]:443"], InferredAddress(is_embedded=True)),
        ("x", ["192.0.2.1", "<junk>, 192.0.2.1,10.0.0.1"], InferredAddress(is_embedded=True, has_chains=True)),
        ("x", ["::ffff:c000:201"], InferredAddress(has_expanded_mapping=True)),
        ("x", ["::ffff:192.0.2.1"], InferredAddress()),
        ("Date", ["46090", "46091"], InferredTime(("serial-date",))),
        ("time", [46090.25, 46091.5], InferredTime(("serial",))),
        ("time", [36000.5, 45000.25, 54000.5], InferredNumber(magnitude=3)),
        ("cost", ["$1", "$20"], InferredNumber(unit="$")),
    ],
)
def test_addresses_times_and_real_numbers_are_recognized(name, values, expected):
    assert infer_column(name, values) == expected


def test_two_samples_of_a_column_give_one_type():
    rng = random.Random(0)
    for draw in (rng.random, lambda: rng.uniform(0, 100), lambda: rng.expovariate(0.1), lambda: rng.gauss(0, 1)):
        assert len({infer_column("x", [f"{draw():.2f}" for _ in range(3000)]) for _ in range(3)}) == 1


@given(st.lists(st.none() | st.text("0123456789.,:/-+ $%[(eTZMar١'", max_size=20) | st.text(max_size=5), min_size=1))
def test_the_type_of_any_text_does_not_depend_on_its_order(texts):
    assert infer_column("time", texts) == infer_column("time", texts[::-1])
