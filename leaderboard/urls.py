"""Routes of the boards."""

from django.urls import path

from leaderboard.views import boards

urlpatterns = [
    path("", boards.home, name="home"),
    path("b/<slug:slug>/", boards.board, name="board"),
]
