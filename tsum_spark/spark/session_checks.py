"""Refusing a session in which the generated SQL would fail or change its meaning."""

from pyspark.sql import SparkSession

from tsum_spark.errors import InputError
from tsum_spark.spark.settings import get_conf

# Setting: (unsupported value, supported value, effect). Overriding them for one call would not be enough, since
# each `where` and each lazy DataFrame is evaluated later, under the caller's settings.
_UNSUPPORTED_SETTINGS = {
    "spark.sql.legacy.timeParserPolicy": ("LEGACY", "CORRECTED", "how times are parsed"),
    "spark.sql.parser.escapedStringLiterals": ("true", "false", "what backslashes in string literals mean"),
    "spark.sql.timestampType": ("TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "how time zone offsets are applied"),
    "spark.sql.parser.quotedRegexColumnNames": ("true", "false", "which column a quoted name refers to"),
    "spark.sql.legacy.interval.enabled": ("true", "false", "how timestamps are subtracted"),
}


def check_settings(spark: SparkSession) -> None:
    """Raise InputError, naming the setting, if `spark` has one that would change results."""
    for name, (unsupported, supported, effect) in _UNSUPPORTED_SETTINGS.items():
        value = get_conf(spark, name)
        if value is not None and value.strip().casefold() == unsupported.casefold():
            raise InputError(
                f"The Spark setting {name}={value} is not supported, because it changes {effect}. "
                f"Pass --conf {name}={supported} to spark-submit, or call spark.conf.set({name!r}, {supported!r})."
            )
