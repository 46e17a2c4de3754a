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
    "tests/fullpass/test_access.py",
    "tests/fullpass/test_api_conformance.py",
    "tests/grading/",
    "tests/leaderboard/boards/test_board_in_browser.py",
    "tests/leaderboard/charts/test_charts_in_browser.py",
    "tests/released/test_released.py",
    "tests/submissions/jobs/test_hearing_and_refusals.py",
    "tests/submissions/jobs/test_judged_runs.py",
)
# The quick tier still has one real upload to a board, and one real refutation.
_QUICK = (
    "tests/end_to_end/test_upload_to_board.py"
    "::test_sign_in_upload_watch_and_find_it_ranked[embedded]",
    "tests/grading/test_grade_task.py::test_static_app_is_checked_refuted_and_evidenced",
    "tests/grading/llm/",
)


def is_long(test_id):
    return test_id.startswith(_LONG) and not test_id.startswith(_QUICK)
