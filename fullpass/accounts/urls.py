"""Routes for signing in, for one's own account, and for maintainers to manage people."""

from typing import Any

from allauth.account import urls as allauth_urls
from allauth.urls import build_provider_urlpatterns
from django.conf import settings
from django.urls import include, path

from fullpass.accounts import people_pages, team_pages
from fullpass.accounts.deletion import delete_own_account
from fullpass.accounts.passwords import ResetByLink

_NEED_MAIL = ("account_reset_password", "account_email", "account_confirm_email")


def _allauth_routes() -> list[Any]:
    """Without mail, the pages that would send some are left out, and allauth hides their links."""
    routes = [
        route
        for route in allauth_urls.urlpatterns
        if settings.MAIL_CONFIGURED or not route.name.startswith(_NEED_MAIL)
    ]
    routes.append(path("2fa/", include("allauth.mfa.urls")))
    routes.append(path("3rdparty/", include("allauth.socialaccount.urls")))
    return routes + (build_provider_urlpatterns() if settings.SOCIALACCOUNT_PROVIDERS else [])


urlpatterns = [
    path("accounts/", include(_allauth_routes())),
    path("accounts/invitation/<slug:key>/", people_pages.accept_invitation, name="invitation"),
    path("accounts/reset/<uidb64>/<token>/", ResetByLink.as_view(), name="reset-by-link"),
    path("account/delete/", delete_own_account, name="delete-account"),
    path("account/teams/", team_pages.my_teams, name="teams"),
    path("teams/<str:name>/", team_pages.team_page, name="team"),
    path("teams/<str:name>/invite/", team_pages.invite, name="invite-to-team"),
    path("teams/<str:name>/answer/", team_pages.answer, name="answer-team"),
    path("teams/<str:name>/delete/", team_pages.delete_team, name="delete-team"),
    path(
        "teams/<str:name>/members/<int:id>/<slug:action>/",
        team_pages.change_member,
        name="change-member",
    ),
    path("maintain/teams/<str:name>/quota/", team_pages.set_quota, name="set-team-quota"),
    path("maintain/people/", people_pages.people_page, name="people"),
    path("maintain/people/<int:id>/", people_pages.person_page, name="person"),
    path("maintain/people/<int:id>/<slug:action>/", people_pages.change, name="change-person"),
    path(
        "maintain/invitations/<int:id>/revoke/",
        people_pages.revoke_invitation,
        name="revoke-invitation",
    ),
]
