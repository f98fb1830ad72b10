"""The class data sharing archive, built by the real JVM from a short class list."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tsum_spark.cli.class_archive import ClassArchive

JAVA = Path(shutil.which("java", path=f"{os.environ['JAVA_HOME']}/bin" if os.environ.get("JAVA_HOME") else None))


@pytest.fixture
def locate_archive(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    class_list = tmp_path / "classes.txt"
    class_list.write_text("java/lang/Object\njava/lang/String\n@lambda-proxy java/la")

    def locate(spark_name="spark"):
        (tmp_path / spark_name / "jars").mkdir(parents=True, exist_ok=True)
        return ClassArchive.locate(JAVA, tmp_path / spark_name, class_list)

    return locate


def run_java(*options):
    return subprocess.run([JAVA, *options, "-version"], capture_output=True, text=True)


def test_archive_is_built_once_and_a_damaged_one_is_ignored_silently(locate_archive):
    archive = locate_archive()
    assert archive.jvm_options == [f"-XX:DumpLoadedClassList={archive.class_list}"]
    build = archive.start_build("")
    assert locate_archive().start_build("") is None
    assert build.wait(300) == 0

    options = locate_archive().jvm_options
    [path] = archive.directory.glob("*.jsa")
    assert f"-XX:SharedArchiveFile={path}" in options
    assert run_java(*options, "-Xshare:on").returncode == 0  # fails unless the archive is mapped

    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[: len(content) // 2])
    process = run_java(*options)
    assert (process.returncode, process.stdout) == (0, "")


def test_failed_build_is_not_repeated_and_old_archives_are_deleted(locate_archive):
    archives = [locate_archive(f"spark-{index}") for index in range(3)]
    for index, archive in enumerate(archives):
        failing = ClassArchive(Path("false"), archive.directory, archive.class_list)
        assert failing.start_build("").wait(300) != 0
        assert archive.jvm_options == []
        os.utime(archive.directory, (index, index))
    assert [archive.directory.exists() for archive in archives] == [False, True, True]


def test_a_cache_that_cannot_be_read_or_written_is_skipped(locate_archive, tmp_path):
    (tmp_path / "a cache").touch()
    assert locate_archive().jvm_options == []
    assert locate_archive().start_build("") is None
