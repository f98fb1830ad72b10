"""Whether `summarize`, given an outcome, finds the common schemes of click fraud."""

from harness import Figures, Run, read_planted_predicates
from timing import import_yardstick

from tsum_spark import summarize

MAX_RANK = 3


def measure_fraud_schemes(run: Run) -> Figures:
    figures = {"found": 0, "expected": 0, "other_reports": 0, "quiet_reports": 0, "launches_unmarked": 0}
    # The first three cases are a timer, click spam and a dead placement.
    for case in run.generate_cases("fraud_schemes.py", gate_count=3):
        clicks, schemes = run.read_parquet(case / "window"), read_planted_predicates(case)
        anomalies = summarize(clicks, outcome="install_time").anomalies
        reports = [anomaly.where for anomaly in anomalies]
        found_count = import_yardstick("score").causes_found(clicks, schemes, reports[:MAX_RANK])
        if case.name.endswith("campaign-launch"):
            reports = [anomaly.where for anomaly in anomalies if not anomaly.converts_as_usual]
            figures["launches_unmarked"] += len(reports) == len(anomalies)
        if not found_count == len(schemes) == len(reports):
            print(f"  {case.name}: {found_count} of {len(schemes)} schemes, in {len(reports)} anomalies", flush=True)
        figures["found"] += found_count
        figures["expected"] += len(schemes)
        figures["other_reports"] += len(reports) - found_count
        figures["quiet_reports"] += len(reports) * case.name.endswith("quiet")
    return figures


SUITES = {"fraud-schemes": measure_fraud_schemes}
