import re
from email import message_from_bytes, policy
from urllib.parse import parse_qs, urlsplit

import httpx
from aiosmtpd.controller import Controller

from tests.live import Site
from tests.services import free_port

PASSWORD = "a long password"


def post_form(browser, url, **fields):
    page = browser.get(url)
    fields["csrfmiddlewaretoken"] = browser.cookies["csrftoken"]
    return browser.post(page.url, data=fields)


def test_without_mail_a_new_account_works_at_once_and_no_reset_is_offered(db, client):
    page = client.get("/accounts/login/").text
    assert "password/reset" not in page
    assert "GitHub" not in page
    assert client.get("/accounts/password/reset/").status_code == 404
    client.post(
        "/accounts/signup/", {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    )
    assert client.get("/account/").status_code == 200
    assert client.get("/accounts/password/change/").status_code == 200


def test_sign_up_can_be_closed(db, client, settings, django_user_model):
    settings.SIGNUP_CLOSED = True
    client.post(
        "/accounts/signup/", {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
    )
    assert not django_user_model.objects.exists()


def test_a_token_is_shown_once_stored_hashed_and_revoked_only_by_its_owner(
    submitter, maintainer, client_of, client
):
    owner = client_of(submitter)
    token = re.search(r"TOKEN=(fp_[\w-]+)", owner.post("/account/tokens/", {"name": "ci"}).text)[1]
    stored = submitter.api_tokens.get()
    assert token not in owner.get("/account/tokens/").text + str(vars(stored))

    def use():
        return client.get("/api/v1/runs/", headers={"Authorization": f"Bearer {token}"}).status_code

    assert client_of(maintainer).post(f"/account/tokens/{stored.id}/revoke/").status_code == 404
    assert use() == 200
    owner.post(f"/account/tokens/{stored.id}/revoke/")
    assert use() == 401


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default).get_content())
        return "250 OK"

    def last_link(self):
        return re.search(r"http://\S+/accounts/\S+", self[-1])[0]


def test_with_mail_and_github_configured(tmp_path):
    mail = Controller(mailbox := Mailbox(), hostname="127.0.0.1", port=free_port())
    site = Site.at(
        tmp_path,
        FULLPASS_SMTP_URL=f"smtp://127.0.0.1:{mail.port}",
        FULLPASS_GITHUB_CLIENT_ID="our-app",
        FULLPASS_WEB_WORKERS="1",
    )

    def signs_in(login, password):
        browser = httpx.Client(base_url=site.url, follow_redirects=True, timeout=60)
        return post_form(browser, "/accounts/login/", login=login, password=password).url.path

    mail.start()
    try:
        with site.serving("--empty"):
            assert signs_in("maintainer", site.password) == "/submit/"
            browser = httpx.Client(base_url=site.url, follow_redirects=True, timeout=60)
            passwords = {"password1": PASSWORD, "password2": PASSWORD}
            post_form(
                browser, "/accounts/signup/", username="ada", email="a@x.example", **passwords
            )
            assert signs_in("ada", PASSWORD) == "/accounts/confirm-email/"
            post_form(browser, mailbox.last_link())
            post_form(browser, "/accounts/password/reset/", email="a@x.example")
            post_form(
                browser, mailbox.last_link(), password1="another one", password2="another one"
            )
            assert signs_in("ada", "another one") == "/submit/"

            # Redirects are not followed here, so nothing is sent to GitHub.
            visitor = httpx.Client(base_url=site.url, timeout=60)
            assert "GitHub" in visitor.get("/accounts/login/").text
            target = urlsplit(post_form(visitor, "/accounts/github/login/").headers["location"])
            assert (target.netloc, parse_qs(target.query)["client_id"]) == (
                "github.com",
                ["our-app"],
            )
    finally:
        mail.stop()
