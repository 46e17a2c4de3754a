"""Whose fault a failure is. That decides whether it becomes a score."""

from fullpass_formats.grades.causes import Cause
from fullpass_formats.grades.verdicts import Outcome


class SubmissionFault(Exception):
    """The submitted app failed. The task scores zero and stays in the denominator."""

    outcome: Outcome
    cause: Cause | None = None


class BuildFailed(SubmissionFault):
    outcome = Outcome.BUILD_FAILED


class AppTimeout(SubmissionFault):
    outcome = Outcome.APP_TIMEOUT


class PatchFailed(SubmissionFault):
    """The patch does not apply to the starting project."""

    outcome = Outcome.BUILD_FAILED
    cause = Cause.PATCH_FAILED


class PlatformFault(Exception):
    """We failed. The task is tried again, and this never becomes a verdict.

    The message is safe to show a submitter. `detail` may quote hidden criteria or checks, so it
    is for maintainers only.
    """

    code = "platform_fault"
    # False where trying again is useless until an operator changes something.
    transient = True
    # True where only a maintainer may try again, since until then each try would fail alike.
    waits_for_maintainer = False
    # True where the machine or a service is down, so that a later try may well succeed.
    is_outage = False

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail


class SandboxUnavailable(PlatformFault):
    code = "sandbox_unavailable"
    transient = False


class RegistryOutage(PlatformFault):
    code = "registry_outage"
    is_outage = True


class BrokenCheck(PlatformFault):
    code = "broken_check"


class JudgeNotConfigured(PlatformFault):
    code = "judge_not_configured"
    transient = False


class JudgeUnavailable(PlatformFault):
    code = "judge_unavailable"
    is_outage = True


class JudgeMisconfigured(PlatformFault):
    """A wrong key, model name or address, or an account with no credit."""

    code = "judge_misconfigured"
    transient = False


class RequestRefused(PlatformFault):
    """The judge's provider refuses something in this task's conversation. `detail` says what."""

    code = "judge_refused_request"
    transient = False
    waits_for_maintainer = True


class ContentFiltered(RequestRefused):
    code = "judge_content_filter"


class UnreadableReply(PlatformFault):
    code = "unreadable_reply"


class BudgetSpent(PlatformFault):
    code = "budget_spent"
    transient = False


class GraderChanged(PlatformFault):
    code = "grader_changed"
    transient = False


class CdnOutage(PlatformFault):
    code = "cdn_outage"
    is_outage = True


class BrowserUnavailable(PlatformFault):
    code = "browser_unavailable"
    transient = False


class BrowserFailed(PlatformFault):
    code = "browser_failed"


class NodeUnavailable(PlatformFault):
    code = "node_unavailable"
    transient = False


class NodeTooOld(PlatformFault):
    """The app failed, and one of its packages asks for a newer Node than the grader's.

    An app can imitate this, so a retry that came by itself would be a flaky app's extra chance.
    """

    code = "node_too_old"
    transient = False
    waits_for_maintainer = True


class EnvironmentUnavailable(PlatformFault):
    """This machine lacks a program that a task's environment is made with."""

    code = "environment_unavailable"
    transient = False


class EnvironmentFailed(PlatformFault):
    """A task's packages did not install, or its setup command failed. No submitted code had run."""

    code = "environment_failed"
    is_outage = True


class ReferenceFailed(EnvironmentFailed):
    """The task's own solution fails here. A submission has run, so its tries are few."""

    code = "reference_failed"
    is_outage = False


class EngineUnavailable(PlatformFault):
    """The container engine cannot be reached."""

    code = "engine_unavailable"
    is_outage = True


class EngineFailed(PlatformFault):
    """It failed in the middle of a task. A submission can bring that about, so tries are few."""

    code = "engine_failed"


class NeedsRunningProcess(PlatformFault):
    """Even the reference passes only while its processes run, so no upload can be graded."""

    code = "needs_running_process"
    transient = False


class DiskFull(PlatformFault):
    code = "disk_full"
    is_outage = True


class MachineUnsound(PlatformFault):
    """Each attempt at a step was spoiled by a machine that was busy, short of memory or failing."""

    code = "machine_unsound"
    is_outage = True


class TaskDeadline(PlatformFault):
    """Each step that a submission controls has its own limit, so overrunning the whole is ours."""

    code = "task_deadline"


class Stopped(Exception):
    """The caller asked for grading to stop. Nobody is at fault, and there is no result."""


# The codes of faults that no app can bring about.
NEVER_PROVOKED = [
    fault.code
    for fault in (
        *(BrowserUnavailable, NodeUnavailable, SandboxUnavailable, GraderChanged),
        *(JudgeMisconfigured, JudgeNotConfigured, JudgeUnavailable),
        *(EnvironmentFailed, EnvironmentUnavailable),
    )
]
