import httpx
import pytest
from allauth.account.adapter import get_adapter

from fullpass.http.proxies import TrustProxies
from leaderboard.accounts import rate_limits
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
    assert ("FULLPASS_PROXIES" in caplog.text) == (address == "127.0.0.1")


def test_https_with_no_trusted_proxy_warns_and_never_loops(db, client, settings, caplog):
    settings.SECURE_SSL_REDIRECT = True
    assert client.get("/", headers={"X-Forwarded-Proto": "http"}).status_code == 200
    assert "All visitors will have the proxy's address" in caplog.text


def test_plain_http_needs_no_setting(db, client):
    reply = client.get("/accounts/login/")
    assert reply.status_code == 200
    assert not reply.cookies["csrftoken"]["secure"]
    assert "Strict-Transport-Security" not in reply


def test_a_public_site_with_two_workers_and_redis_away(tmp_path):
    site = Site.at(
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
