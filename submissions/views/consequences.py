"""What each step that cannot be undone will do to a run, and what it will cost."""

from django.db.models import QuerySet
from django.urls import reverse

from leaderboard.access import Viewer, is_owner
from leaderboard.formatting import counted
from leaderboard.models import BenchmarkVersion, Run, RunStatus, Solution, Visibility
from leaderboard.views.guards import Confirmation
from submissions import publication, quotas
from submissions.models import Job, Regrade
from submissions.regrading import carry_over
from submissions.regrading.regrades import TokenEstimate, estimate_tokens


def of_withdrawing(run: Run, viewer: Viewer) -> Confirmation:
    if run.visibility == Visibility.PUBLISHED:
        effects = [
            "It leaves the board at once. If its row has other runs, the row shows their mean.",
            "Figures that were already cited keep their address, and say that they changed.",
            "To go back on the board, its owner must publish it again, and a maintainer approve.",
        ]
    else:
        effects = ["The request to publish it is taken back, and it stays private."]
    if repeats := publication.repeats_of(run):
        effects = [
            "Every attempt counts, so all the runs that this site made for its row are withdrawn "
            f"together: this one and {len(repeats)} more.",
            "If the row is on the board, it leaves at once. Cited figures keep their address.",
        ]
    if run.carried_to.exists() or run.origin_id:
        effects.append(
            "Its copies on later versions of the benchmark stop waiting to be published. Those "
            "that are public already stay so."
        )
    label = "" if is_owner(viewer, run) else "Reason, which its owner reads"
    return Confirmation(f"Withdraw {run}?", effects, "Withdraw", run.get_absolute_url(), label)


def of_cancelling(run: Run) -> Confirmation:
    if run.status == RunStatus.UPLOADING:
        question, button = f"Discard the upload of {run}?", "Discard the upload"
        effects = ["The part that has arrived is deleted, and the upload cannot be resumed."]
    else:
        question, button = f"Cancel {run}?", "Cancel the run"
        effects = ["Grading stops and cannot be resumed, so the run never gets a score."]
    if run.owner and not run.owner.is_maintainer:
        effects.append(
            "It costs no quota."
            if quotas.is_free_to_cancel(run)
            else "It still counts against its day's quota, because some tasks have been graded."
        )
    return Confirmation(question, effects, button, run.get_absolute_url())


def of_refunding(run: Run) -> Confirmation:
    effects = [
        "Grading stops and cannot be resumed, so the run never gets a score.",
        "Its owner gets the quota back, and has to submit it again.",
    ]
    return Confirmation(
        f"Cancel and refund {run}?", effects, "Cancel and refund", run.get_absolute_url()
    )


def of_regrading(version: BenchmarkVersion, runs: QuerySet[Run], run: Run | None) -> Confirmation:
    effects = [
        *cost_of_grading(runs),
        "No score changes until you have seen the preview and applied it.",
    ]
    back = run.get_absolute_url() if run else reverse("desk")
    return Confirmation(f"Regrade {run or version}?", effects, "Start the regrade", back)


def of_discarding(regrade: Regrade) -> Confirmation:
    done = Job.objects.filter(assessment__regrades=regrade, state=Job.State.DONE).count()
    effects = [
        f"Grading stops, and the new grades of {counted(done, 'task')} can never be applied.",
        "The boards stay as they are. Tokens that were spent stay spent.",
    ]
    question = f"Discard regrade {regrade.id} of {regrade.version}?"
    return Confirmation(question, effects, "Discard", regrade.get_absolute_url())


def of_carrying(version: BenchmarkVersion, runs: QuerySet[Run], run: Run | None) -> Confirmation:
    current = carry_over.current_version(version)
    effects = [
        *cost_of_grading(runs),
        "It uses none of the owners' quota.",
        "Reviewers' corrections are kept for each criterion that has not changed.",
        f"A public run goes on the board of version {current.label} only after you have seen the "
        "preview. One that its owner has withdrawn on any version stays private.",
    ]
    if run and run.status == RunStatus.STALLED:
        effects.append("This stalled run is cancelled, and the new one takes its place.")
    question = f"Carry {run or f'the public runs of {version}'} over to version {current.label}?"
    back = run.get_absolute_url() if run else reverse("desk")
    return Confirmation(question, effects, "Carry over", back)


def cost_of_grading(runs: QuerySet[Run]) -> list[str]:
    tasks = Solution.objects.filter(run__in=runs).count()
    return [
        f"The workers grade {counted(tasks, 'task')} of {counted(runs.count(), 'run')} again, with "
        "the judge that they have now.",
        _token_estimate(estimate_tokens(runs)),
    ]


def _token_estimate(estimate: TokenEstimate) -> str:
    if not estimate.judged_tasks:
        return "No task needs a model judge, so this spends no tokens."
    judged = f"{counted(estimate.judged_tasks, 'task')} will go to the model judge"
    if not estimate.gradings:
        return f"{judged}. No judge has reported tokens on this site yet, so there is no estimate."
    tokens, output = (f"{float(f'{n:.2g}'):,.0f}" for n in (estimate.tokens, estimate.output))
    return (
        f"{judged}, for about {tokens} tokens, of which {output} are output. That goes by "
        f"{counted(estimate.gradings, 'earlier grading')}; another judge or effort will differ."
    )
