"""Every route, gathered from the apps."""

from django.urls import include, path
from drf_spectacular.views import SpectacularJSONAPIView

from fullpass.client_download.views import ClientDetail, download_wheel
from fullpass.http import errors, health
from fullpass.operations.metrics import metrics
from fullpass.startup.bundled import load_starter_benchmark

urlpatterns = [
    path("", include("leaderboard.urls")),
    path("", include("submissions.urls")),
    path("", include("fullpass.accounts.urls")),
    path("api/v1/", include("leaderboard.api.urls")),
    path("api/v1/", include("submissions.api.urls")),
    path("api/v1/schema/", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/v1/client/", ClientDetail.as_view(), name="api-client"),
    path("client/<str:name>", download_wheel, name="client-wheel"),
    path("maintain/starter/", load_starter_benchmark, name="load-starter"),
    path("healthz", health.ready),
    path("livez", health.alive),
    path("metrics", metrics),
]

handler400 = errors.bad_request
handler403 = errors.forbidden
handler404 = errors.not_found
handler500 = errors.server_error
