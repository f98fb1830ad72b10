"""The accuracy gate: runs each suite with default options, and fails if a figure is outside its bound in floors.toml.

A suite is a function in a module of suites/, listed in that module's SUITES. It takes a `Run` and returns its figures.
"""

import argparse
import os
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import tomli

DIRECTORY = Path(__file__).resolve().parent
sys.path.append(str(DIRECTORY.parent / "bench"))

from harness import Figures, Run  # noqa: E402
from timing import get_shared_path, start_benchmark_session  # noqa: E402

GATE_SEED = 41
# Small jobs spend more time in the JVM's optimizing compiler than it saves.
JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=400m -XX:+UseSerialGC -Xms1g"

Bounds = Mapping[str, Mapping[str, float]]  # by figure: "min", "max" or both


def load_suites() -> dict[str, Callable[[Run], Figures]]:
    modules = (import_module(f"suites.{module.name}") for module in pkgutil.iter_modules([str(DIRECTORY / "suites")]))
    return {name: suite for module in modules for name, suite in module.SUITES.items()}


def find_violations(figures: Figures, bounds: Bounds) -> Iterator[str]:
    if not bounds:
        yield "floors.toml has no bound for this suite"
    for name, bound in bounds.items():
        if name not in figures:
            yield f"{name} was not measured"
        elif not bound.get("min", -float("inf")) <= figures[name] <= bound.get("max", float("inf")):
            yield f"{name} is {figures[name]:.4g}, outside {dict(bound)}"


def run_suite(task: tuple[str, int], is_full: bool) -> tuple[Figures, float]:
    """Return the figures of the suite and seed in `task`, and the seconds that they took."""
    name, seed = task
    start = time.perf_counter()
    figures = load_suites()[name](Run(start_benchmark_session(), seed, is_full))
    return figures, time.perf_counter() - start


def main(suites: Sequence[str], seeds: Sequence[int], full: bool, processes: int) -> int:
    get_shared_path()
    os.environ.setdefault("SPARK_SUBMIT_OPTS", JVM_OPTIONS)
    floors = tomli.loads((DIRECTORY / "floors.toml").read_text())
    known_suites = load_suites()
    if unknown := sorted({*suites, *floors} - set(known_suites)):
        sys.exit(f"No suite is named {', '.join(unknown)}. The suites are {', '.join(known_suites)}.")
    tasks = [(name, seed) for name in suites or known_suites for seed in seeds]
    # The bounds hold for the gate's own cases. Other cases are only measured.
    is_gate = not full and list(seeds) == [GATE_SEED]
    violation_count = 0
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        results = pool.map(partial(run_suite, is_full=full), tasks)
        for (name, seed), (figures, seconds) in zip(tasks, results, strict=True):
            text = ", ".join(f"{figure} {round(value, 4):,}" for figure, value in figures.items())
            print(f"{name} (seed {seed}, {seconds:.0f} s): {text}", flush=True)
            for violation in find_violations(figures, floors.get(name, {})) if is_gate else ():
                print(f"FAILED {name}: {violation}", flush=True)
                violation_count += 1
    return 1 if violation_count else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", help="default: all")
    parser.add_argument("--seeds", type=int, nargs="+", default=[GATE_SEED], help="others are measured, not judged")
    parser.add_argument("--full", action="store_true", help="measure every case of each suite, and judge none")
    parser.add_argument("--processes", type=int, default=2, help="each has its own Spark session (default: 2)")
    sys.exit(main(**vars(parser.parse_args())))
