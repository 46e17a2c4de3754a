"""Routes of the API for runs."""

from django.urls import path

from submissions.actions import ACTIONS
from submissions.api import imports, launches, starting_apps, uploads, views

urlpatterns = [
    path("imports/", imports.Imports.as_view(), name="api-imports"),
    path("imports/jobs/", imports.ImportJobs.as_view(), name="api-import-jobs"),
    path("imports/jobs/<uuid:id>/", imports.ImportJobDetail.as_view(), name="api-import-job"),
    path("benchmarks/<slug:slug>/tasks/", starting_apps.TaskList.as_view(), name="api-tasks"),
    path("launches/", launches.LaunchList.as_view(), name="api-launches"),
    path("launches/options/", launches.LaunchOptions.as_view(), name="api-launch-options"),
    path("launches/estimate/", launches.LaunchEstimate.as_view(), name="api-launch-estimate"),
    path("launches/<uuid:id>/", launches.LaunchDetail.as_view(), name="api-launch"),
    path("launches/<uuid:id>/cancel/", launches.LaunchCancel.as_view()),
    path("launches/<uuid:id>/resume/", launches.LaunchResume.as_view()),
    path("launches/<uuid:id>/publish/", launches.LaunchPublish.as_view()),
    path("limits/", uploads.UploadLimits.as_view(), name="api-limits"),
    path("uploads/", uploads.UploadList.as_view(), name="api-uploads"),
    path("uploads/batch/", uploads.UploadBatch.as_view(), name="api-upload-batch"),
    path("uploads/<uuid:id>/", uploads.UploadDetail.as_view(), name="api-upload"),
    path(
        "uploads/<uuid:id>/parts/<int:offset>/",
        uploads.UploadPartView.as_view(),
        name="api-upload-part",
    ),
    path("uploads/<uuid:id>/finish/", uploads.UploadFinish.as_view(), name="api-upload-finish"),
    path("runs/", views.RunList.as_view(), name="api-runs"),
    path("runs/<uuid:id>/", views.RunDetail.as_view(), name="api-run"),
    path("runs/<uuid:id>/tasks/", views.RunTasks.as_view(), name="api-run-tasks"),
    path("runs/<uuid:id>/tasks/<path:key>/diff/", views.TaskDiff.as_view(), name="api-task-diff"),
    *(
        path(f"runs/<uuid:id>/{action}/", views.RunAction.as_view(), {"action": action})
        for action in ACTIONS
    ),
    path("runs/<uuid:id>/disputes/", views.RunDisputes.as_view(), name="api-run-disputes"),
]
