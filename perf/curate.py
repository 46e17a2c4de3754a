"""Time curation on generated logs, and check their funnels: `python -m perf.curate`."""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from authoring.curate.curation import CurationOptions, curate
from grading.options import GradingOptions
from perf.support.planted_log import write_planted_log
from perf.support.report import Result, report


def measure(queries: int) -> tuple[float, float]:
    """Seconds on the clock and of CPU, from reading the log to writing the funnel."""
    with TemporaryDirectory() as scratch:
        log = Path(scratch, "log.jsonl")
        planted = write_planted_log(log, queries)
        clock, cpu = time.perf_counter(), time.process_time()
        curation = curate([log], Path(scratch, "out"), CurationOptions(GradingOptions()), print)
        spent = time.perf_counter() - clock, time.process_time() - cpu
    found = curation.funnel.model_dump(include=set(planted))
    if found != planted:
        sys.exit(f"The funnel is {found}, but {planted} was planted.")
    print(f"The funnel is as planted: {found}", flush=True)
    return spent


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=39_325)
    queries = parser.parse_args().queries
    seconds, cpu = measure(queries)
    _, tenfold = measure(10 * queries)
    return report(
        [
            Result(
                f"Curate {queries:,} queries", f"{seconds:.1f} s", "60 s", seconds / 60, at_most=1
            ),
            Result(
                "Ten times the log",
                f"{tenfold:.1f} CPU s",
                f"{cpu:.1f} CPU s",
                tenfold / cpu,
                at_most=11,
            ),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
