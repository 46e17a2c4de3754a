import httpx
import pytest
from allauth.account.adapter import get_adapter
from django.core.management import CommandError, call_command
from django.test import Client

from fullpass.http.proxies import TrustProxies
from leaderboard.accounts import rate_limits
from leaderboard.models import RateCount
from tests.factories import PASSWORD
from tests.live import FULLPASS, Site, process
from tests.services import free_port, wait_for

URL = "https://board.example.org"


@pytest.mark.parametrize(
    ("proxies", "forwarded", "address"),
    [
        (0, "203.0.113.7", "127.0.0.1"),
        (1, "203.0.113.7", "203.0.113.7"),
        (1, "192.0.2.1, 203.0.113.7:4711", "203.0.113.7"),
        (2, "192.0.2.1, [2001:db8::7]:4711, 198.51.100.1", "2001:db8::7"),
        (2, "203.0.113.7", "127.0.0.1"),
        (1, "unknown", "127.0.0.1"),
        (1, "", "127.0.0.1"),
    ],
)
def test_only_trusted_hops_name_the_sender(proxies, forwarded, address, rf, settings, caplog):
    settings.PROXIES = proxies
    request = rf.get("/", headers={"X-Forwarded-For": forwarded, "X-Forwarded-Proto": "https"})
    TrustProxies(lambda request: None)(request)
    assert request.META["REMOTE_ADDR"] == get_adapter().get_client_ip(request) == address
    assert request.is_secure() == bool(proxies)
    assert ("FULLPASS_PROXIES" in caplog.text) == (proxies > 0 and address == "127.0.0.1")


def test_https_with_no_trusted_proxy_warns_and_never_loops(db, client, settings, caplog):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/", headers={"X-Forwarded-Proto": "http"}).status_code == 200
    assert "Set it to the number of proxies" in caplog.text


def download(client, forwarded=None):
    headers = {"X-Forwarded-For": forwarded} if forwarded else {}
    return client.get("/b/x/tasks.zip", headers=headers).status_code


@pytest.fixture(params=["https, from a private network", "http, from this machine"])
def uncounted_proxy(request, db, settings):
    """A client behind a proxy, on a site where FULLPASS_PROXIES is unset."""
    settings.NAMED_HOSTS = ["board.example.org"]
    settings.SECURE_SSL_REDIRECT = request.param.startswith("https")
    return Client(REMOTE_ADDR="172.18.0.1" if settings.SECURE_SSL_REDIRECT else "127.0.0.1")


def test_by_default_one_visitor_spends_only_their_own_downloads(uncounted_proxy):
    most = rate_limits.DOWNLOADS.most
    replies = [download(uncounted_proxy, f"192.0.2.{n}, 203.0.113.7") for n in range(most + 1)]
    assert replies == [404] * most + [429]
    assert download(uncounted_proxy, "203.0.113.8") == 404


def test_by_default_one_visitor_does_not_lock_the_maintainer_out(uncounted_proxy, maintainer):
    def sign_in(password, sender):
        form, headers = {"login": "keeper", "password": password}, {"X-Forwarded-For": sender}
        return uncounted_proxy.post("/accounts/login/", form, headers=headers).status_code

    assert [sign_in("wrong", "203.0.113.7") for _ in range(rate_limits.SIGN_INS.most + 1)][
        -1
    ] == 429
    assert sign_in(PASSWORD, "203.0.113.8") == 302


def test_a_forged_address_gets_no_more_than_none(uncounted_proxy):
    download(uncounted_proxy)
    RateCount.objects.update(used=rate_limits.DOWNLOADS.most * rate_limits.PROXY_CEILING - 1)
    assert download(uncounted_proxy) == 404
    assert download(uncounted_proxy, "192.0.2.1") == 429


@pytest.mark.parametrize(
    ("peer", "hosts", "proxies"),
    [("127.0.0.1", [], None), ("10.0.0.9", ["board"], None), ("127.0.0.1", ["board"], 0)],
)
def test_with_no_sign_of_a_proxy_the_header_counts_for_nothing(db, settings, peer, hosts, proxies):
    settings.NAMED_HOSTS, settings.PROXIES = hosts, proxies
    client, most = Client(REMOTE_ADDR=peer), rate_limits.DOWNLOADS.most
    assert [download(client, f"192.0.2.{n}") for n in range(most + 1)] == [404] * most + [429]


@pytest.mark.parametrize(
    ("name", "value"),
    [("NAMED_HOSTS", ["board.example.org"]), ("NAMED_HOSTS", ["*"]), ("PROXIES", 1)],
)
def test_a_site_behind_a_proxy_does_not_start_without_a_sandbox(
    db, settings, monkeypatch, name, value
):
    setattr(settings, name, value)
    monkeypatch.setenv("FULLPASS_NO_SANDBOX", "1")
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with pytest.raises(CommandError, match="no other machine may reach"):
        call_command("serve", "--no-sandbox", "--port", free_port())


def test_a_site_with_no_sandbox_answers_no_proxy(db, client, settings):
    settings.NO_SANDBOX = True
    assert download(client) == 404
    assert download(client, "203.0.113.7") == 403


def test_plain_http_needs_no_setting(db, client):
    reply = client.get("/accounts/login/")
    assert reply.status_code == 200
    assert not reply.cookies["csrftoken"]["secure"]
    assert "Strict-Transport-Security" not in reply


def test_a_public_site_with_two_workers_and_redis_away(tmp_path):
    site = Site.migrated(
        tmp_path,
        FULLPASS_URL=URL,
        FULLPASS_PROXIES="1",
        FULLPASS_WEB_WORKERS="2",
        REDIS_URL=f"redis://127.0.0.1:{free_port()}",
    )
    assert "no issues" in site.run("check", "--deploy", "--fail-level=WARNING").stdout

    def get(path, scheme="https", sender="203.0.113.7"):
        headers = {"X-Forwarded-Proto": scheme, "X-Forwarded-For": sender}
        headers["Host"] = "board.example.org"
        return httpx.get(site.url + path, headers=headers, timeout=60)

    def answers():
        try:
            return get("/livez", "http")
        except httpx.TransportError:
            return None

    command = [FULLPASS, "web", "--empty", "--port", str(site.port)]
    with process(command, tmp_path / "serve.log", env=site.environment):
        wait_for(answers, what="the site")
        assert not any(get(path, "http").is_redirect for path in ("/healthz", "/livez", "/metrics"))
        assert get("/methodology/", "http").headers["Location"] == f"{URL}/methodology/"
        assert get("/methodology/", "").status_code == 200
        page = get("/accounts/login/")
        assert "Secure" in page.headers["Set-Cookie"]
        assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
        most = rate_limits.DOWNLOADS.most
        replies = [
            get("/b/x/tasks.zip", sender=f"192.0.2.{n}, 203.0.113.7") for n in range(most + 1)
        ]
        assert [reply.status_code for reply in replies] == [404] * most + [429]
        assert get("/b/x/tasks.zip", sender="203.0.113.8").status_code == 404
