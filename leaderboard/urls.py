"""Routes of the boards."""

from django.urls import path

from leaderboard.views import boards, catalogue, charts, comparisons, graders, reviews, tokens

urlpatterns = [
    path("", boards.home, name="home"),
    path("b/<slug:slug>/", boards.board, name="board"),
    path("graders/", graders.grader_list, name="graders"),
    path("graders/<str:slug>/", graders.grader_page, name="grader"),
    path("maintain/review/", reviews.queue, name="review"),
    path("maintain/review/<uuid:id>/", reviews.verdict_page, name="review-verdict"),
    path("maintain/review/<uuid:id>/<int:position>", reviews.exhibit_file, name="review-evidence"),
    path("maintain/disputes/<uuid:id>/close/", reviews.close_dispute, name="close-dispute"),
    path("b/<slug:slug>/tasks.zip", catalogue.download_tasks, name="download-tasks"),
    path("b/<slug:slug>/grid/", comparisons.grid, name="grid"),
    path("b/<slug:slug>/charts/", charts.charts, name="charts"),
    path("compare/", comparisons.comparison, name="compare"),
    path("account/tokens/", tokens.tokens, name="tokens"),
    path("account/tokens/<int:id>/revoke/", tokens.revoke, name="revoke-token"),
    path("maintain/benchmarks/", catalogue.benchmarks, name="maintain-benchmarks"),
    path("maintain/names/", catalogue.names, name="maintain-names"),
]
