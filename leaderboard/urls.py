"""Routes of the boards."""

from django.urls import path

from leaderboard.views import (
    agents,
    benchmarks,
    boards,
    comparisons,
    feeds,
    reference,
    sharing,
    tokens,
)
from leaderboard.views.maintain import benchmark_loading, benchmark_upkeep, disputes, names, reviews

urlpatterns = [
    path("", boards.home, name="home"),
    path("boards/", boards.index, name="boards"),
    path("b/<slug:slug>/", boards.board, name="board"),
    path("b/<slug:slug>/export.<str:extension>", sharing.export, name="export"),
    path("b/<slug:slug>/embed/", sharing.embed, name="embed"),
    path("b/<slug:slug>/card.png", sharing.board_card, name="board-card"),
    path("b/<slug:slug>/feed.atom", feeds.ResultsFeed(), name="board-feed"),
    path("feed.atom", feeds.ResultsFeed(), name="feed"),
    path("rows/<uuid:row_id>/badge.svg", sharing.badge, name="badge"),
    path("cite/<uuid:id>/", sharing.cite, name="cite"),
    path("cite/<uuid:id>/card.png", sharing.cite_card, name="cite-card"),
    path("methodology/", reference.methodology, name="methodology"),
    path("api/docs/", reference.api_docs, name="api-docs"),
    path("graders/", reference.grader_list, name="graders"),
    path("graders/<str:slug>/", reference.grader_page, name="grader"),
    path("maintain/review/", reviews.queue, name="review"),
    path("maintain/review/<uuid:id>/", reviews.verdict_page, name="review-verdict"),
    path("maintain/review/<uuid:id>/<int:position>", reviews.exhibit_file, name="review-evidence"),
    path(
        "maintain/review/<uuid:id>/attachments/<int:position>",
        reviews.attachment_file,
        name="review-attachment",
    ),
    path(
        "maintain/results/<int:id>/criteria/<int:number>/",
        disputes.correct_verdict,
        name="correct-verdict",
    ),
    path("maintain/corrections/<int:id>/", disputes.decide_correction, name="decide-correction"),
    path("maintain/disputes/<uuid:id>/", disputes.dispute_page, name="dispute"),
    path("maintain/disputes/<uuid:id>/close/", disputes.close_dispute, name="close-dispute"),
    path("b/<slug:slug>/tasks.zip", benchmarks.download_tasks, name="download-tasks"),
    path("b/<slug:slug>/grid/", comparisons.grid, name="grid"),
    path("b/<slug:slug>/charts/", boards.charts, name="charts"),
    path("b/<slug:slug>/about/", benchmarks.about, name="about"),
    path("b/<slug:slug>/map/", benchmarks.task_map, name="task-map"),
    path("rows/<uuid:row_id>/tasks/<path:key>/", benchmarks.row_on_task, name="row-task"),
    path("b/<slug:slug>/tasks/<path:key>/", benchmarks.task, name="task"),
    path("models/<path:slug>/", agents.model, name="model"),
    path("harnesses/<path:slug>/", agents.harness, name="harness"),
    path("compare/", comparisons.comparison, name="compare"),
    path("account/tokens/", tokens.tokens, name="tokens"),
    path("account/tokens/<int:id>/revoke/", tokens.revoke, name="revoke-token"),
    path("maintain/benchmarks/", benchmark_loading.benchmarks_page, name="maintain-benchmarks"),
    path(
        "maintain/benchmarks/<slug:slug>/",
        benchmark_upkeep.benchmark_page,
        name="maintain-benchmark",
    ),
    path(
        "maintain/benchmarks/<slug:slug>/<slug:action>/",
        benchmark_upkeep.change_benchmark,
        name="change-benchmark",
    ),
    path(
        "maintain/versions/<int:version>/current/",
        benchmark_upkeep.make_current,
        name="make-current",
    ),
    path(
        "maintain/versions/<int:version>/remove/",
        benchmark_upkeep.remove_version,
        name="remove-version",
    ),
    path("maintain/names/", names.names, name="maintain-names"),
]
