"""Every result that a release stored opens whole.

Each release wrote its directory here from the clicks in it. Never regenerate those files.
"""

import json
from pathlib import Path

import pytest

from tsum_spark import load

STORED = Path(__file__).parent
RESULT_DIRECTORIES = sorted(str(path.parent.relative_to(STORED)) for path in STORED.rglob("result.json"))


def select_stored_fields(actual, stored):
    """Return `actual` without the fields that later releases added."""
    if isinstance(stored, dict):
        return {name: select_stored_fields(actual[name], value) for name, value in stored.items()}
    if isinstance(stored, list):
        return [select_stored_fields(*pair) for pair in zip(actual, stored, strict=True)]
    return actual


@pytest.mark.parametrize("directory", RESULT_DIRECTORIES)
def test_result_keeps_every_stored_field(directory):
    stored = json.loads((STORED / directory / "result.json").read_text())
    assert select_stored_fields(load(STORED / directory).to_dict(), stored) == stored


@pytest.mark.parametrize("directory", RESULT_DIRECTORIES)
def test_result_prints_and_exports(directory, tmp_path):
    result = load(STORED / directory)
    result.export(tmp_path)
    stored = json.loads((STORED / directory / "result.json").read_text())
    assert f"{stored['rows']:,}" in (tmp_path / "report.html").read_text()
    assert stored.get("finding", f"{stored['rows']:,}") in str(result)
    assert load(tmp_path) == result
    for stored_list in (STORED / directory).glob("exclude-*.txt"):
        assert (tmp_path / stored_list.name).read_text() == stored_list.read_text()
