"""Every route, gathered from the apps."""

from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from fullpass import errors, health
from fullpass.accounts import account_routes

urlpatterns = [
    path("", include("leaderboard.urls")),
    path("", include("submissions.urls")),
    path("accounts/", include(account_routes())),
    path("api/v1/", include("leaderboard.api.urls")),
    path("api/v1/", include("submissions.api.urls")),
    path("api/v1/schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("healthz", health.ready),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
