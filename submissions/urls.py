"""Routes of the form, and of the pages about a run."""

from django.urls import path

from submissions.views import runs, submit, tasks

TASK = "assessments/<uuid:id>/tasks/<path:key>/"

urlpatterns = [
    path("submit/", submit.submit, name="submit"),
    path("examples/<slug:name>.zip", submit.example, name="example"),
    path("runs/<uuid:id>/", runs.run_page, name="run"),
    path("runs/<uuid:id>/<slug:action>/", runs.run_action, name="run-action"),
    path("assessments/<uuid:id>/", runs.assessment_page, name="assessment"),
    path(f"{TASK}evidence/<str:observation>", tasks.evidence_file, name="evidence"),
    path(TASK, tasks.task_page, name="task-result"),
]
