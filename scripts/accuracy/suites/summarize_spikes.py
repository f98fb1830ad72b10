"""How well `summarize` names attacks without a baseline."""

import json
from functools import partial

import numpy as np
from harness import Figures, Run, read_planted_predicates
from pyspark.sql import DataFrame
from timing import DATA, get_shared_path, import_yardstick

from tsum_spark import read_table, summarize

# Real traffic has events that nobody labelled, so more of its anomalies are considered.
GENERATED_RANK, REAL_RANK = 5, 10
RARE_SHARE, DAY = 0.001, "2026-03-10"


def score_table(table: DataFrame, attacks: list[str], max_rank: int) -> tuple[int, int]:
    """Return the attacks found among the first `max_rank` anomalies, and the number of all anomalies."""
    reports = [anomaly.where for anomaly in summarize(table).anomalies]
    return import_yardstick("score").causes_found(table, attacks, reports[:max_rank]), len(reports)


def measure_spike_logs(kind: str, run: Run) -> Figures:
    figures = {"found": 0, "expected": 0, "other_reports": 0}
    # Cases 2 and 3 have three attacks in generated clicks, and one in real clicks.
    for case in run.select(run.generate_cases("spike_logs.py", kind, gate_count=4), slice(2, None)):
        attacks, is_generated = read_planted_predicates(case), case.name.endswith("generated")
        max_rank = GENERATED_RANK if is_generated else REAL_RANK
        found_count, report_count = score_table(run.read_parquet(case / "window"), attacks, max_rank)
        if found_count < len(attacks) or (is_generated and report_count > found_count):
            print(f"  {case.name}: {found_count} of {len(attacks)} attacks, in {report_count} anomalies", flush=True)
        figures["found"] += found_count
        figures["expected"] += len(attacks)
        figures["other_reports"] += (report_count - found_count) * is_generated
    return figures


def measure_nginx_events(run: Run) -> Figures:
    events = [event["where"] for event in json.loads(get_shared_path("data", "nginx-log", "events.json").read_text())]
    log = read_table(run.spark, str(get_shared_path("data", "nginx-log", "*.log.gz")))
    found_count, report_count = score_table(log, events, GENERATED_RANK)
    return {"found": found_count, "expected": len(events), "anomalies": report_count}


def measure_rare_attacks(run: Run) -> Figures:
    """Three attacks of 0.1% each: a subnet and a combination throughout, and a publisher for an hour."""
    spikes, rng = import_yardstick("spikes"), np.random.default_rng(run.seed)
    part_count, part_rows = (10, 1_000_000) if run.is_full else (1, 300_000)
    example, directory = spikes.synthetic_clicks(rng, 200_000, DAY), DATA / f"rare-attacks-{run.seed}-{part_count}"
    shapes = ["ip/24"], ["publisher", "slot"], ["publisher", "hour"]
    causes = [spikes.pick_cause(rng, example, shape, RARE_SHARE / 10) for shape in shapes]
    for part in range(part_count):
        clicks = spikes.plant(rng, spikes.synthetic_clicks(rng, part_rows, DAY), causes, [RARE_SHARE] * len(causes))
        spikes.write_part(clicks, directory, part)
    attacks = [spikes.predicate(cause, example) for cause in causes]
    found_count, report_count = score_table(run.read_parquet(directory), attacks, GENERATED_RANK)
    return {"found": found_count, "expected": len(attacks), "other_reports": report_count - found_count}


SUITES = {
    "slice-spikes": partial(measure_spike_logs, "slice"),
    "timeline-spikes": partial(measure_spike_logs, "timeline"),
    "rare-attacks": measure_rare_attacks,
    "nginx-events": measure_nginx_events,
}
