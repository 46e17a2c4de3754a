"""Walk every route as a visitor, a stranger, the owner and a maintainer, and as a team's people."""

import re
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from fullpass.accounts import teams
from tests import factories
from tests.every_route import address, parameters, routes, seed, undone
from tests.factories import SECRET

ALL = {"visitor", "stranger", "owner", "maintainer"}
INSIDERS, OWNER, MAINTAINER = {"owner", "maintainer"}, {"owner"}, {"maintainer"}
TASK = "assessments/<uuid:id>/tasks/<path:key>/"
RUN, UPLOAD = "api/v1/runs/<uuid:id>/", "api/v1/uploads/<uuid:id>/"
MEMBER = "teams/<str:name>/members/<int:id>/<slug:action>/"

# For each route that takes an id: who gets in while the run is private, and once it is published.
ADMITTED = {
    ("GET", "runs/<uuid:id>/"): (INSIDERS, ALL),
    ("GET", "runs/<uuid:id>/<slug:action>/"): (INSIDERS, INSIDERS),
    ("POST", "runs/<uuid:id>/<slug:action>/"): (INSIDERS, INSIDERS),
    ("GET", "assessments/<uuid:id>/"): (INSIDERS, ALL),
    ("GET", TASK): (INSIDERS, ALL),
    ("POST", TASK): (OWNER, OWNER),
    ("GET", f"{TASK}evidence/<str:observation>"): (INSIDERS, INSIDERS),
    ("GET", f"{TASK}log"): (INSIDERS, INSIDERS),
    ("GET", "assessments/<uuid:id>/beside/<uuid:other>/tasks/<path:key>/"): (INSIDERS, ALL),
    ("POST", f"{RUN}publish-timelines/"): (OWNER, OWNER),
    ("POST", f"{RUN}hide-timelines/"): (INSIDERS, INSIDERS),
    ("GET", RUN): (INSIDERS, ALL),
    ("GET", f"{RUN}tasks/"): (INSIDERS, ALL),
    ("GET", f"{RUN}tasks/<path:key>/diff/"): (INSIDERS, INSIDERS),
    ("POST", f"{RUN}publish/"): (INSIDERS, INSIDERS),
    ("POST", f"{RUN}withdraw/"): (INSIDERS, INSIDERS),
    ("POST", f"{RUN}cancel/"): (INSIDERS, INSIDERS),
    ("POST", f"{RUN}retry/"): (MAINTAINER, MAINTAINER),
    ("GET", f"{RUN}disputes/"): (INSIDERS, INSIDERS),
    ("POST", f"{RUN}disputes/"): (OWNER, OWNER),
    ("GET", "launches/<uuid:id>/"): (INSIDERS, INSIDERS),
    ("GET", "launches/<uuid:id>/<slug:action>/"): (INSIDERS, INSIDERS),
    ("POST", "launches/<uuid:id>/<slug:action>/"): (INSIDERS, INSIDERS),
    ("GET", "api/v1/launches/<uuid:id>/"): (INSIDERS, INSIDERS),
    ("POST", "api/v1/launches/<uuid:id>/cancel/"): (INSIDERS, INSIDERS),
    ("POST", "api/v1/launches/<uuid:id>/resume/"): (INSIDERS, INSIDERS),
    ("POST", "api/v1/launches/<uuid:id>/publish/"): (OWNER, OWNER),
    ("GET", UPLOAD): (OWNER, OWNER),
    ("PUT", f"{UPLOAD}parts/<int:offset>/"): (OWNER, OWNER),
    ("POST", f"{UPLOAD}finish/"): (OWNER, OWNER),
    ("GET", "import/<uuid:id>/"): (OWNER, OWNER),
    ("POST", "import/<uuid:id>/"): (OWNER, OWNER),
    ("GET", "api/v1/imports/jobs/<uuid:id>/"): (OWNER, OWNER),
    ("GET", "account/tokens/<int:id>/revoke/"): (OWNER, OWNER),
    ("POST", "account/tokens/<int:id>/revoke/"): (OWNER, OWNER),
    ("GET", "ranks/<uuid:id>/"): (INSIDERS, ALL),
    ("GET", f"{RUN}rank/"): (INSIDERS, ALL),
    ("GET", MEMBER): (OWNER, OWNER),
    ("POST", MEMBER): (OWNER, OWNER),
    ("GET", "rows/<uuid:row_id>/badge.svg"): (ALL, ALL),
    ("GET", "rows/<uuid:row_id>/tasks/<path:key>/"): (ALL, ALL),
    ("GET", "cite/<uuid:id>/"): (ALL, ALL),
    ("GET", "cite/<uuid:id>/card.png"): (ALL, ALL),
}
MAINTAINERS_ROUTES = {
    "review/<uuid:id>/": "GET POST",
    "review/<uuid:id>/<int:position>": "GET",
    "review/<uuid:id>/attachments/<int:position>": "GET",
    "results/<int:id>/criteria/<int:number>/": "GET POST",
    "corrections/<int:id>/": "POST",
    "disputes/<uuid:id>/": "GET POST",
    "disputes/<uuid:id>/close/": "POST",
    "queue/<uuid:id>/": "POST",
    "versions/<int:version>/regrade/": "GET POST",
    "versions/<int:version>/carry-over/": "GET POST",
    "versions/<int:version>/carried/": "GET POST",
    "versions/<int:version>/current/": "GET POST",
    "versions/<int:version>/remove/": "GET POST",
    "runs/<uuid:id>/regrade/": "GET POST",
    "runs/<uuid:id>/review/": "GET",
    "runs/<uuid:id>/zero/": "POST",
    "runs/<uuid:id>/carry-over/": "GET POST",
    "runs/<uuid:id>/refund/": "GET POST",
    "people/<int:id>/": "GET",
    "people/<int:id>/<slug:action>/": "GET POST",
    "allowances/<int:id>/": "POST",
    "invitations/<int:id>/revoke/": "POST",
    "regrades/<int:id>/": "GET",
    "regrades/<int:id>/<slug:action>/": "GET POST",
}
ADMITTED |= {
    (method, f"maintain/{route}"): (MAINTAINER, MAINTAINER)
    for route, methods in MAINTAINERS_ROUTES.items()
    for method in methods.split()
}
TAKES_AN_ID = re.compile(r"<(uuid:|int:|(\w+:)?(\w+_)?(id|pk)>)")
INLINE_SCRIPT = re.compile(
    r"<script(?![^>]*(\bsrc=|type=\"application/(ld\+)?json\"))|<[^<>]*\son[a-z]+=|=\"javascript:"
)


@pytest.fixture
def site(stored_files, version, submitter, maintainer):
    return seed(version, submitter, maintainer)


@pytest.fixture
def viewers(site, client_of):
    users = None, factories.user("stranger"), site.owner, site.maintainer
    names = "visitor", "stranger", "owner", "maintainer"
    return {name: client_of(user) for name, user in zip(names, users, strict=True)}


def send(client, method, url):
    """The reply, its text, and what it wrote to the database. Then it never happened."""
    form = "task=b&reason=Why"
    with undone(), CaptureQueriesContext(connection) as queries:
        body = "" if method == "GET" else form
        response = client.generic(method, url, body, "application/x-www-form-urlencoded")
        text = response.getvalue().decode(errors="replace")
    writes = [q["sql"] for q in queries if q["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
    return response, text, [sql for sql in writes if "ratecount" not in sql]


def got_in(response):
    sent_to_sign_in = response.get("Location", "").startswith("/accounts/login/")
    return response.status_code not in (401, 403, 404, 405) and not sent_to_sign_in


def test_every_route_with_an_id_admits_exactly_whom_it_should(site, viewers):
    with_ids = {route for route in routes() if TAKES_AN_ID.search(route)}
    assert with_ids == {route for _, route in ADMITTED}, "Say in ADMITTED who may use a new route."
    for route in sorted(with_ids):
        for method in ("GET", "POST", "PUT", "DELETE"):
            expected = ADMITTED.get((method, route), (set(), set()))
            for run, allowed in zip((site.private, site.published), expected, strict=True):
                url = address(route, parameters(site, route, run))
                replies = {name: send(client, method, url) for name, client in viewers.items()}
                admitted = {name for name, (reply, *_) in replies.items() if got_in(reply)}
                assert admitted == allowed, (method, route, run.visibility)
                for name, (reply, _, writes) in replies.items():
                    assert reply.status_code < 500
                    assert name in allowed or not writes, (method, route, name)


def test_no_get_changes_anything_or_shows_what_is_not_the_viewers(site, viewers):
    secrets = [str(settings.SECRET_KEY), str(settings.DATA_DIR), site.secret_token, "Traceback"]
    secrets += [site.owner.password, *site.owner.api_tokens.values_list("digest", flat=True)]
    seen = dict.fromkeys(viewers, "")
    for route in routes():
        runs = (site.private, site.published)
        for url in {address(route, parameters(site, route, run)) for run in runs}:
            for name, client in viewers.items():
                for each in {url, url.replace("build-log", "dom")}:
                    reply, text, writes = send(client, "GET", each)
                    assert reply.status_code != 500, each
                    assert not writes, each
                    assert not [secret for secret in secrets if secret in text], each
                    assert name == "maintainer" or SECRET not in text, (name, each)
                    if route.startswith("maintain/"):
                        assert name == "maintainer" or not got_in(reply), (name, each)
                    seen[name] += text
                    if reply.get("Content-Type", "").startswith("text/html") and text:
                        check_policy(reply, text, may_be_framed=route.endswith("/embed/"))
    assert SECRET in seen["maintainer"]
    assert {name for name, text in seen.items() if "Unannounced" in text} == INSIDERS


@pytest.fixture
def team_site(stored_files, version, submitter, maintainer):
    return seed(version, submitter, maintainer, as_team=True)


@pytest.fixture
def team_viewers(team_site, client_of):
    """The former member sent the team's runs, and kept their session and tokens."""
    team, owner, member = team_site.team, team_site.owner, team_site.member
    former, invited = factories.user("former"), factories.user("invited")
    teams.add(team, former)
    teams.invite(team, invited, owner)
    team.runs.update(sent_by=former)
    viewers = {
        "visitor": client_of(None),
        "stranger": client_of(factories.user("stranger")),
        "invited": client_of(invited),
        "former member": client_of(former),
        "former member's own token": factories.api_client(former),
        "former member's team token": factories.api_client(former, team),
        "another team's token": factories.api_client(member, factories.team("other", member)),
        "member": client_of(member),
        "team token": factories.api_client(member, team),
    }
    teams.remove(team, former, owner, keep_tokens=True)
    return viewers


def admitted_of_team(route, allowed):
    """Who gets in to what is a team's, from who gets in to what is a person's."""
    is_api = route.startswith("api/")
    if allowed == ALL:
        return TEAM_VIEWERS - ({"former member's team token"} if is_api else set())
    # An import is its sender's until it is stored, and only an owner manages members.
    if "owner" not in allowed or route == MEMBER or "import" in route:
        return set()
    return {"member", "team token"} if is_api else {"member"}


TEAM_VIEWERS = {
    *("visitor", "stranger", "invited", "member", "team token", "another team's token"),
    *("former member", "former member's own token", "former member's team token"),
}


def test_every_route_with_an_id_admits_a_teams_members_and_no_others(team_site, team_viewers):
    for (method, route), expected in ADMITTED.items():
        for run, allowed in zip((team_site.private, team_site.published), expected, strict=True):
            url = address(route, parameters(team_site, route, run))
            replies = {name: send(client, method, url) for name, client in team_viewers.items()}
            admitted = {name for name, (reply, *_) in replies.items() if got_in(reply)}
            assert admitted == admitted_of_team(route, allowed), (method, route, run.visibility)
            for name, (reply, _, writes) in replies.items():
                assert reply.status_code < 500
                changes = [sql for sql in writes if "last_used_at" not in sql]
                assert name in admitted or not changes, (method, route, name)


def test_only_members_read_what_is_private_to_a_team_on_any_route(team_site, team_viewers):
    private, public = team_site.private, team_site.entries[0]
    urls = {address(route, parameters(team_site, route, private)) for route in routes()}
    urls |= {f"{start}compare/?a={private.id}&b={public.row_id}" for start in ("/", "/api/v1/")}
    urls |= {f"/rows/{private.id}/tasks/a/", "/account/?team=crew", f"/submit/?again={private.id}"}
    # Members go first, so that anything of theirs that a cache kept would show to the others.
    for url in urls:
        for name, client in reversed(team_viewers.items()):
            reply, text, _ = send(client, "GET", url)
            assert reply.status_code != 500, (name, url)
            assert SECRET not in text, (name, url)
            if "Unannounced" in text or str(private.assessment_id) in reply.get("Location", ""):
                assert name in ("member", "team token"), (name, url)
                assert "public" not in reply.get("Cache-Control", ""), url
            elif name == "member":
                assert "compare/?" not in url


TEAM_ROUTES = {
    ("GET", "teams/<str:name>/"): {"owner", "member", "maintainer"},
    ("POST", "teams/<str:name>/invite/"): {"owner"},
    ("POST", "teams/<str:name>/answer/"): {"invited"},
    ("GET", "teams/<str:name>/delete/"): {"owner"},
    ("POST", "teams/<str:name>/delete/"): {"owner"},
    ("GET", MEMBER): {"owner"},
    ("POST", MEMBER): {"owner"},
    ("POST", "maintain/teams/<str:name>/quota/"): {"maintainer"},
}


def test_a_teams_own_pages_admit_exactly_whom_they_should(team_site, team_viewers, client_of):
    viewers = team_viewers | {"owner": client_of(team_site.owner)}
    viewers |= {"maintainer": client_of(team_site.maintainer)}
    for route in (route for route in routes() if "teams/<" in route):
        url = address(route, parameters(team_site, route, team_site.private))
        for method in ("GET", "POST"):
            admitted = {
                name for name, each in viewers.items() if got_in(send(each, method, url)[0])
            }
            assert admitted == TEAM_ROUTES.get((method, route), set()), (method, route)


SIGNING_IN = {
    "accounts/login/",
    "accounts/logout/",
    "accounts/2fa/authenticate/",
    "accounts/inactive/",
    "accounts/signup/",
    "accounts/confirm-email/",
    "accounts/invitation/<slug:key>/",
    "accounts/reset/<uidb64>/<token>/",
    "accounts/3rdparty/login/cancelled/",
    "accounts/3rdparty/login/error/",
    "accounts/3rdparty/signup/",
}


def test_a_private_site_answers_visitors_only_with_sign_in_and_health(site, viewers, settings):
    urls = {route: address(route, parameters(site, route, site.published)) for route in routes()}
    for url in urls.values():
        send(viewers["visitor"], "GET", url)
    settings.PRIVATE = True
    visitors = [
        Client(headers=headers)
        for headers in (
            {"Accept": "text/html"},
            {"Authorization": "Bearer fp_unknown"},
            {"Authorization": "Basic é"},
        )
    ]
    answered = set()
    for route, url in [*urls.items(), ("no route", "/no/such/page/")]:
        for method in ("GET", "HEAD", "POST", "OPTIONS"):
            for visitor in visitors:
                reply, text, writes = send(visitor, method, url)
                assert "Demo" not in text, url
                assert "Model A" not in text, url
                assert not writes, url
                sent_to_sign_in = reply.get("Location", "").startswith("/accounts/login/?next=")
                if reply.status_code != 401 and not sent_to_sign_in:
                    answered.add(route)
    assert answered <= SIGNING_IN | {"healthz", "livez", "metrics"}
    assert visitors[0].get("/metrics").status_code == 401
    assert answered >= {"accounts/login/", "healthz", "livez"}


def test_a_private_site_lets_members_in_and_no_shared_cache_keep_a_reply(site, viewers, settings):
    settings.PRIVATE = True
    for route in routes():
        url = address(route, parameters(site, route, site.published))
        caching = send(viewers["stranger"], "GET", url)[0]["Cache-Control"]
        assert "private" in caching, url
        assert "public" not in caching, url
    for client in (viewers["stranger"], factories.api_client(site.owner)):
        for url in ("/b/demo/", "/b/demo/tasks.zip", "/api/v1/benchmarks/demo/leaderboard/"):
            assert send(client, "GET", url)[0].status_code == 200, url


def check_policy(reply, text, may_be_framed):
    policy = reply["Content-Security-Policy"]
    assert "form-action" in policy
    assert "unsafe" not in policy.replace("style-src 'self' 'unsafe-inline'", "")
    assert ("frame-ancestors 'none'" not in policy) == may_be_framed
    assert not INLINE_SCRIPT.search(text)


def test_a_session_without_a_csrf_token_changes_nothing(site):
    for user in (site.owner, site.maintainer):
        browser = Client(enforce_csrf_checks=True)
        browser.force_login(user)
        for route in routes():
            url = address(route, parameters(site, route, site.published))
            for method in ("POST", "PUT"):
                reply, _, writes = send(browser, method, url)
                assert reply.status_code in (403, 404, 405), (method, url)
                assert not writes, (method, url)


def test_no_template_has_an_inline_script():
    for sample in ("<script>go()</script>", '<a onclick="go()">', '<a href="javascript:go()">'):
        assert INLINE_SCRIPT.search(sample)
    templates = list(Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.*"))
    assert templates
    assert not [path for path in templates if INLINE_SCRIPT.search(path.read_text())]


def test_a_crash_tells_nothing_of_its_cause(site, monkeypatch):
    def crash(viewer):
        raise RuntimeError("postgres://site:hunter2@db")

    monkeypatch.setattr("leaderboard.access.visible_runs", crash)
    for start in ("/", "/api/v1/"):
        reply = Client(raise_request_exception=False).get(f"{start}runs/{site.published.id}/")
        assert reply.status_code == 500
        assert "hunter2" not in reply.text
