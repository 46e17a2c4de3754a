"""When an earlier result may replace a new grading, so that the same app gets the same grade."""

import hashlib
import json
from importlib.metadata import version

from grading.identity import GraderIdentity
from grading.options import GradingOptions


def reuse_key(task: object, app: object, options: GradingOptions, *, judged: bool) -> str:
    """Equal for gradings that must end alike, and empty where a model judge has a say.

    `task` and `app` are any JSON that identifies all of their files, such as digests.
    """
    if judged or not options.use_checks:
        return ""
    grader = GraderIdentity.of(options, judged=False).digest
    # These put no run on another board, and can still change what an app does.
    setting = [version("fullpass"), options.sandbox, sorted(options.cdn.hosts)]
    if options.judging:
        # It may take back the passes of a flagged change.
        setting.append(str(options.judging.refuter))
    return hashlib.sha256(json.dumps([task, app, grader, setting]).encode()).hexdigest()
