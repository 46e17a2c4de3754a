"""Each test's result, for the page of a task that was graded by its own tests."""

import json
from collections import Counter
from dataclasses import dataclass

from fullpass_formats.grades.results import TEST_RESULTS
from fullpass_formats.grades.suite_reports import CaseResult, Status, results_from_json
from leaderboard import blobs, masking
from leaderboard.results.evidence import ShownEvidence

_MOST_SHOWN = 3000


@dataclass(frozen=True)
class ShownTests:
    counts: list[tuple[Status, int]]
    failed: list[CaseResult]
    others: list[CaseResult]
    left_out: int


def shown_tests(shown: ShownEvidence) -> ShownTests | None:
    """None unless the viewer may see them. They are as hidden as the criteria."""
    if TEST_RESULTS not in shown.files:
        return None
    file = shown.files[TEST_RESULTS]
    # Each string is masked by itself, as a mask over the whole file could cut into its JSON.
    masked = masking.masked_json(json.loads(blobs.read_bytes(file.digest)), file.mask, ["status"])
    results = results_from_json(json.dumps(masked).encode())
    counts = Counter(result.status for result in results)
    order = [Status.FAILED, Status.SKIPPED, Status.EXPECTED_FAILURE, Status.TODO, Status.PASSED]
    kept = sorted(results, key=lambda result: order.index(result.status))[:_MOST_SHOWN]
    return ShownTests(
        counts=[(status, counts[status]) for status in Status if counts[status]],
        failed=kept[: counts[Status.FAILED]],
        others=kept[counts[Status.FAILED] :],
        left_out=len(results) - len(kept),
    )
