import pytest

from tsum_spark.readers.options import ReadOptions
from tsum_spark.readers.tables import read_input


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, which may include directories, and return the path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read(spark):
    def read_paths(*paths, keep=None, max_bad_row_share=0, **options):
        return read_input(
            spark, [str(path) for path in paths], ReadOptions(**options), keep, max_bad_row_share=max_bad_row_share
        )

    return read_paths


@pytest.fixture
def read_as_lists(read):
    """The column names, then the rows."""

    def read_lists(*paths, **options):
        frame = read(*paths, **options).frame
        return [frame.columns, *map(list, frame.collect())]

    return read_lists
