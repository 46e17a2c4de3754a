"""Two people act at the same moment, on separate connections. The locks matter on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from fullpass.accounts import people
from fullpass_formats.problems import InvalidInput
from leaderboard import publishing
from leaderboard.benchmarks import upkeep
from leaderboard.models import Dispute, Entry, Event, LanguageModel, Run, User
from leaderboard.names import aliases, merging
from leaderboard.publishing import approve
from leaderboard.results import assessments
from leaderboard.reviews import corrections, disputes
from submissions.imports.storing import Import, import_path
from submissions.models import Regrade
from submissions.regrading import carry_over, regrades
from tests import factories
from tests.factories import graded_run
from tests.judged_runs import assess

pytestmark = pytest.mark.django_db(transaction=True)


def pause_after_locks(execute, sql, *arguments):
    """Gives the other thread time to take its own first lock, so that a wrong order deadlocks."""
    result = execute(sql, *arguments)
    if " FOR NO KEY UPDATE" in sql or sql.startswith('UPDATE "leaderboard_benchmark"'):
        time.sleep(0.03)
    return result


def at_once(*actions):
    """The codes of the refusals. Any other failure, such as a deadlock, fails the test."""
    together = Barrier(len(actions))

    def attempt(action):
        try:
            connection.ensure_connection()
            together.wait(timeout=60)
            with connection.execute_wrapper(pause_after_locks):
                action()
        except InvalidInput as refusal:
            return refusal.problems[0].code
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return [code for code in pool.map(attempt, actions) if code]


def fresh(record):
    return type(record).objects.get(pk=record.pk)


def runs_on_board():
    shown = Entry.objects.filter(task_set__key="all", retired_at=None)
    return set(Run.objects.filter(assessments__entries__in=shown))


def assert_board_matches_runs():
    assert runs_on_board() == set(Run.objects.filter(visibility="published"))


@pytest.fixture
def pair(maintainer):
    return maintainer, factories.user("second", maintainer=True)


def each(pair, action):
    return at_once(*(lambda who=who: action(fresh(who)) for who in pair))


def test_one_approves_and_one_declines(pair, version, submitter):
    run = graded_run(version, submitter)
    refused = at_once(
        lambda: approve(fresh(run), pair[0]),
        lambda: publishing.decline(fresh(run), pair[1], "No."),
    )
    assert refused == ["not_in_review"]
    assert run.events.filter(tag__in=["run.published", "run.declined"]).count() == 1
    assert_board_matches_runs()


def test_each_approves_a_run_of_the_same_row(pair, version, submitter):
    runs = {who: graded_run(version, submitter) for who in pair}
    assert each(pair, lambda who: approve(fresh(runs[who]), who)) == []
    assert Entry.objects.get(task_set__key="all", retired_at=None).runs == 2


@pytest.mark.parametrize("change", [people.demote, people.suspend])
def test_each_removes_the_other(pair, change):
    other = dict(zip(pair, reversed(pair), strict=True))
    assert each(pair, lambda who: change(fresh(other[who]), who, "Why.")) == ["not_a_maintainer"]
    assert User.objects.filter(is_maintainer=True, is_active=True).count() == 1


def test_both_step_down(pair):
    assert each(pair, lambda who: people.demote(who, who, "Leaving.")) == ["last_maintainer"]


def test_both_press_regrade(pair, version):
    graded_run(version, pair[0])
    assert each(pair, lambda who: regrades.start(fresh(version), who)) == []
    assert Regrade.objects.count() == 1


def test_one_applies_a_regrade_and_one_discards_it(pair, version):
    run = graded_run(version, pair[0])
    regrade = version.regrades.create(whole_board=True)
    regrade.drafts.add(assess(run, ("PP", "PP", "PP"), draft=True))
    refused = at_once(
        lambda: regrades.apply(fresh(regrade), pair[0]),
        lambda: regrades.discard(fresh(regrade), pair[1]),
    )
    assert refused == ["closed"]
    expected = {"applied": 100, "discarded": 33}[fresh(regrade).state]
    assert round(assessments.overall_score(fresh(run).assessment).full_pass) == expected


def test_both_correct_one_verdict(pair, version):
    run = graded_run(version, pair[0])
    result = run.assessment.results.get(task__key="b")

    def correct(who):
        verdict = "PASS" if who == pair[0] else "FAIL"
        corrections.correct_verdict(fresh(result), 2, verdict, "Why.", who, seen="PARTIAL")

    assert each(pair, correct) == ["stale"]
    assert run.assessments.get(is_live=True) == fresh(run).assessment


def test_both_answer_one_dispute(pair, version, submitter):
    dispute = disputes.open_dispute(graded_run(version, submitter), submitter, "a", "Why?")
    assert each(pair, lambda who: disputes.close(fresh(dispute), who, who.username)) == ["closed"]
    assert Dispute.objects.get().answer == Event.objects.get(tag="dispute.closed").actor.username


def test_both_carry_one_run_over(pair, version, submitter, tmp_path):
    run = graded_run(version, submitter)
    run.solutions.create(task=version.tasks.first())
    newer = factories.benchmark(tmp_path / "newer", checks=f"{factories.CHECKS}# fixed")
    assert each(pair, lambda who: carry_over.carry_over(fresh(run), who)) == ["already_carried"]
    assert newer.runs.count() == 1


def test_both_add_the_same_new_names_in_opposite_orders():
    tags, found = [aliases.Tags(f"Model {n}", f"Harness {n}") for n in range(50)], []
    at_once(
        lambda: found.append(aliases.resolve_all(tags)),
        lambda: found.append(aliases.resolve_all(reversed(tags))),
    )
    assert found[0] == found[1]
    assert LanguageModel.objects.count() == 50


def test_each_merges_a_name_into_the_other(pair, version):
    a, b = (graded_run(version, pair[0], model=name).model for name in "AB")
    refused = at_once(lambda: merging.merge(a, b, pair[0]), lambda: merging.merge(b, a, pair[1]))
    assert refused == ["unknown_name"]
    assert LanguageModel.objects.filter(aliases__isnull=False).distinct().count() == 1
    assert Entry.objects.get(task_set__key="all", retired_at=None).runs == 2


def test_one_suspends_an_owner_whose_run_the_other_approves(pair, version, submitter):
    run = graded_run(version, submitter)
    at_once(
        lambda: people.suspend(fresh(submitter), pair[0], "Spam.", withdraw_public_runs=True),
        lambda: approve(fresh(run), pair[1]),
    )
    assert runs_on_board() == set()


def test_one_removes_the_version_that_the_other_makes_current(pair, version, tmp_path):
    newer = factories.benchmark(tmp_path / "newer", tracks={"z": ""})
    old = [type(version).objects.select_related("benchmark").get(pk=version.pk) for _ in pair]
    at_once(
        lambda: upkeep.make_current(old[0], pair[0]), lambda: upkeep.remove_version(old[1], pair[1])
    )
    assert fresh(newer.benchmark).current_version == newer


def test_the_operator_imports_again_the_run_that_a_maintainer_withdraws(pair, version, tmp_path):
    results = tmp_path / "results.csv"
    results.write_text("task,outcome\na,pass\nb,pass\nc,fail\n")
    request = Import(None, version, aliases.Tags("M", "H", "1"), publish=True)
    [run] = import_path(request, results).runs
    started = Barrier(2)

    def import_again():
        def meet_at_first_lock(execute, sql, *arguments):
            if not waited and ("advisory" in sql or "UPDATE" in sql):
                waited.append(True)
                result = execute(sql, *arguments)
                started.wait(timeout=60)
                return result
            return execute(sql, *arguments)

        waited = []
        with connection.execute_wrapper(meet_at_first_lock):
            import_path(request, results)

    def withdraw():
        started.wait(timeout=60)
        publishing.withdraw(fresh(run), pair[0])

    assert at_once(import_again, withdraw) == []
    assert Run.objects.count() == 1
    assert_board_matches_runs()
