"""Class data sharing: an archive of Spark's parsed classes, which the JVM maps instead of loading them from jars.

A job that finds no archive records the classes that it loads, and builds one in the background once it has succeeded.
The JVM validates an archive against its own version and class path, and ignores one that does not match.
"""

import hashlib
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_CLASS_PATH_VARIABLES = ("SPARK_CONF_DIR", "HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_DIST_CLASSPATH")
_MAX_ARCHIVES = 2
# The rename keeps other jobs from mapping a partly written archive.
_BUILD_SCRIPT = """
"$1" -Xshare:dump -XX:SharedClassListFile="$2/classes.txt" -XX:SharedArchiveFile="$2/classes.tmp" -cp "$3" &&
  mv "$2/classes.tmp" "$2/classes.jsa"
"""


@dataclass(frozen=True)
class ClassArchive:
    java: Path
    directory: Path  # exists from the start of the first build, so that a failed build is not repeated
    class_list: Path  # where this process's JVM records its classes

    @classmethod
    def locate(cls, java: Path, spark_home: Path, class_list: Path) -> "ClassArchive":
        """Return the archive of this Java and Spark installation in the user's cache, whether or not it is built."""
        installation = [(str(path), path.stat().st_mtime_ns) for path in (java.resolve(), spark_home / "jars")]
        key = repr([installation, *map(os.environ.get, _CLASS_PATH_VARIABLES)])
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tsum-spark", "jvm")
        return cls(java, cache / hashlib.sha256(key.encode()).hexdigest()[:16], class_list)

    @property
    def jvm_options(self) -> list[str]:
        """No options if the cache cannot be read, or a build has failed."""
        try:
            names = {path.name for path in self.directory.iterdir()}
        except OSError as error:
            return [f"-XX:DumpLoadedClassList={self.class_list}"] if isinstance(error, FileNotFoundError) else []
        # The JVM would report a mismatch on standard output, where the job's JSON goes.
        return (
            [f"-XX:SharedArchiveFile={self.directory}/classes.jsa", "-Xlog:disable"] if "classes.jsa" in names else []
        )

    def start_build(self, class_path: str) -> subprocess.Popen[bytes] | None:
        """Start the build at the lowest priority, unless another job has, or the cache is not writable."""
        with suppress(OSError):
            classes = self.class_list.read_bytes()
            self.directory.mkdir(mode=0o700, parents=True)
            # The JVM is still appending to its list, so the last line may be incomplete.
            (self.directory / "classes.txt").write_bytes(classes[: classes.rfind(b"\n") + 1])
            self._delete_old_archives()
            command = ["nice", "-n", "19", "sh", "-c", _BUILD_SCRIPT, "sh", self.java, self.directory, class_path]
            with (self.directory / "build.log").open("wb") as log:
                return subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return None

    def _delete_old_archives(self) -> None:
        by_age = sorted(self.directory.parent.iterdir(), key=lambda directory: directory.stat().st_mtime_ns)
        for directory in by_age[:-_MAX_ARCHIVES]:
            shutil.rmtree(directory, ignore_errors=True)
