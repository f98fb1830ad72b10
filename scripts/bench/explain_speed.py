"""`explain` on 10M rows a side, in scans of both sides, and whether it finds the planted causes.

python scripts/bench/explain_speed.py [--seed N] [--runs N] [--steps]
"""

import argparse
import json
import logging
import resource

from timing import LARGE_ROWS, get_large_case, import_yardstick, print_scan_ratio, start_benchmark_session

from tsum_spark import explain
from tsum_spark.progress import logger


def main(seed: int, runs: int, steps: bool) -> None:
    if steps:
        logging.basicConfig(format="%(relativeCreated)8.0f ms  %(message)s")
        logger.setLevel(logging.INFO)
    result = print_scan_ratio(explain, ["window", "baseline"], seed, runs)
    print(f"Python's peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")

    case = get_large_case(LARGE_ROWS, seed)
    window = start_benchmark_session().read.parquet(str(case / "window"))
    planted = [cause["where"] for cause in json.loads((case / "truth.json").read_text())["causes"]]
    reports = [cause.where for cause in result.patterns]
    found_count = import_yardstick("score").causes_found(window, planted, reports)
    print(f"Found {found_count} of {len(planted)} causes, with {len(reports) - found_count} false reports")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=1, help="take the fastest of this many runs on 10M rows")
    parser.add_argument("--steps", action="store_true", help="log when each step starts")
    main(**vars(parser.parse_args()))
