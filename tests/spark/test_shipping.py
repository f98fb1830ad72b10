"""The code that executors receive with their tasks."""

import subprocess
import sys

import pandas as pd
from pyspark import cloudpickle

from tsum_spark import generalize, generalized_relations

BLOCKED_MODULES = ["tsum_spark", "pydantic", "networkx", "rich", "jinja2"]


def test_tasks_load_without_the_package_or_the_libraries_of_the_driver(spark, monkeypatch):
    frame_class, payloads = type(spark.range(1)), []
    map_in_arrow = frame_class.mapInArrow

    def record_function(frame, function, schema):
        payloads.append(cloudpickle.dumps(function))
        return map_in_arrow(frame, function, schema)

    monkeypatch.setattr(frame_class, "mapInArrow", record_function)
    table = pd.DataFrame({"a": list("xxyz"), "b": list("ppqq")})
    states = generalize(table, columns=["a", "b"], workers=2).states
    assert generalized_relations(table, None, states, workers=2).count() > 0
    assert generalize(table, columns=["a", "b"], max_tuples=3).rows == 4
    assert payloads
    program = f"import pickle, sys; sys.modules.update(dict.fromkeys({BLOCKED_MODULES})); pickle.load(sys.stdin.buffer)"
    for payload in payloads:
        subprocess.run([sys.executable, "-c", program], input=payload, check=True)
