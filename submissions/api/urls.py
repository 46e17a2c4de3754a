"""Routes of the API for runs."""

from django.urls import path

from submissions.actions import ACTIONS
from submissions.api import disputes, views

urlpatterns = [
    path("runs/", views.RunList.as_view(), name="api-runs"),
    path("runs/<uuid:id>/", views.RunDetail.as_view(), name="api-run"),
    path("runs/<uuid:id>/tasks/", views.RunTasks.as_view(), name="api-run-tasks"),
    *(
        path(f"runs/<uuid:id>/{action}/", views.RunAction.as_view(), {"action": action})
        for action in ACTIONS
    ),
    path("runs/<uuid:id>/disputes/", disputes.RunDisputes.as_view(), name="api-run-disputes"),
]
