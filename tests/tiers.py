"""Which tests the quick tier leaves out, besides those that are marked `long` one by one."""

# Nearly every test in these starts a browser, a sandbox or a server, or walks a whole site.
_LONG = (
    "tests/authoring/convert/",
    "tests/authoring/curate/test_curate_command.py",
    "tests/authoring/solve/",
    "tests/end_to_end/",
    "tests/faults/",
    "tests/fullpass/accounts/test_mail_and_github.py",
    "tests/fullpass/commands/",
    "tests/fullpass/http/",
    "tests/fullpass/operations/",
    "tests/fullpass/test_api_conformance.py",
    "tests/grading/",
    "tests/leaderboard/boards/test_board_in_browser.py",
    "tests/leaderboard/charts/test_charts_in_browser.py",
    "tests/released/test_released.py",
    "tests/submissions/jobs/test_hearing_and_refusals.py",
    "tests/submissions/jobs/test_judged_runs.py",
    "tests/submissions/launches/test_agents.py",
)
# What must never break is in the quick tier all the same: each verifier's verdicts, its second
# pass, whose fault a failure is, and what submitted code can reach. Each starts a test's id.
_QUICK_GRADING = (
    "browser/test_browser.py",
    "checks/test_assertions.py",
    "checks/test_confinement.py::test_checks_reach_the_workers_secrets",
    "containers/test_confinement.py::test_it_has_no_privilege",
    "containers/test_harbor_grading.py::test_a_patch_is_applied",
    "containers/test_second_pass.py::test_only_the_test_that_cannot_fail",
    "containers/test_suites_in_containers.py::test_a_finished_project",
    "llm/",
    "patches/test_applying.py",
    "sandbox/test_isolation.py::test_confined_program",
    "sandbox/test_isolation.py::test_one_step",
    "sandbox/test_isolation.py::test_page_reaches",
    "sandbox/test_soundness.py::test_attempts_end",
    "sandbox/test_soundness.py::test_failures_that",
    "sandbox/test_soundness.py::test_spoiled",
    "suites/test_criteria.py",
    "suites/test_suite_grading.py::test_a_finished_folder",
    "suites/test_suite_grading.py::test_a_patch_gets_credit",
    "suites/test_suite_grading.py::test_a_runner_that_is_not_installed",
    "suites/test_suite_grading.py::test_a_useless_patch",
    "suites/test_suite_isolation.py",
    "suites/test_tampering.py::test_source_that_disables_one_test",
    "suites/test_tampering.py::test_which_files",
    "test_grade_task.py::test_broken_check",
    "test_grade_task.py::test_failed_build",
    "test_grade_task.py::test_static_app",
    "verifiers/",
)
_QUICK = (
    "tests/end_to_end/test_upload_to_board.py"
    "::test_sign_in_upload_watch_and_find_it_ranked[embedded]",
    *(f"tests/grading/{place}" for place in _QUICK_GRADING),
)


def is_long(test_id):
    return test_id.startswith(_LONG) and not test_id.startswith(_QUICK)
