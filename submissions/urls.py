"""Routes of the form, and of the pages about a run."""

from django.urls import path

from submissions.views import (
    account,
    desk,
    imports,
    launches,
    moderation,
    regrades,
    runs,
    submit,
    tasks,
)

TASK = "assessments/<uuid:id>/tasks/<path:key>/"

urlpatterns = [
    path("import/", imports.import_page, name="import"),
    path("import/template.csv", imports.template, name="import-template"),
    path("import/<uuid:id>/", imports.job_page, name="import-job"),
    path("b/<slug:slug>/progress/", runs.board_progress, name="board-progress"),
    path("submit/", submit.submit, name="submit"),
    path("examples/<slug:name>.zip", submit.example, name="example"),
    path("account/", account.my_runs, name="my-runs"),
    path("maintain/queue/", moderation.queue, name="maintain-queue"),
    path("maintain/queue/<uuid:id>/", moderation.decide, name="maintain-decide"),
    path("maintain/runs/<uuid:id>/review/", moderation.review_run, name="review-run"),
    path("maintain/events/", moderation.event_log, name="maintain-events"),
    path("maintain/", desk.desk, name="desk"),
    path("maintain/versions/<int:version>/regrade/", regrades.regrade_board, name="regrade-board"),
    path("maintain/runs/<uuid:id>/regrade/", regrades.regrade_run, name="regrade-run"),
    path("maintain/regrades/<int:id>/", regrades.regrade_page, name="regrade"),
    path(
        "maintain/regrades/<int:id>/<slug:action>/", regrades.regrade_action, name="regrade-action"
    ),
    path("maintain/versions/<int:version>/carry-over/", regrades.carry_board, name="carry-board"),
    path("maintain/versions/<int:version>/carried/", regrades.carried_page, name="carried"),
    path("maintain/runs/<uuid:id>/carry-over/", regrades.carry_run, name="carry-run"),
    path("maintain/runs/<uuid:id>/zero/", runs.zero_stalled_tasks, name="zero-stalled"),
    path("maintain/runs/<uuid:id>/refund/", runs.refund_run, name="refund-run"),
    path("maintain/allowances/<int:id>/", launches.set_allowance, name="set-allowance"),
    path("launches/", launches.launch_list, name="launches"),
    path("launches/new/", launches.new_launch, name="new-launch"),
    path("launches/<uuid:id>/", launches.launch_page, name="launch"),
    path("launches/<uuid:id>/<slug:action>/", launches.launch_action, name="launch-action"),
    path("runs/<uuid:id>/", runs.run_page, name="run"),
    path("runs/<uuid:id>/<slug:action>/", runs.run_action, name="run-action"),
    path("assessments/<uuid:id>/", runs.assessment_page, name="assessment"),
    path(
        "assessments/<uuid:id>/beside/<uuid:other>/tasks/<path:key>/",
        tasks.side_by_side,
        name="side-by-side",
    ),
    path(f"{TASK}evidence/<str:observation>", tasks.evidence_file, name="evidence"),
    path(f"{TASK}log", tasks.timeline, name="timeline"),
    path(TASK, tasks.task_page, name="task-result"),
]
