"""The account pages of a real, private site with its collected static files, mail and GitHub."""

import html
import re

import httpx
import pytest

from tests import factories
from tests.every_route import TAGS
from tests.fullpass.accounts import stand_ins
from tests.live import Site
from tests.services import wait_for

pytestmark = pytest.mark.long

PASSWORD = "a long password"
PASSWORDS = {"password1": PASSWORD, "password2": PASSWORD}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with stand_ins.mail_server() as mail, stand_ins.github_server() as github:
        site = Site.migrated(
            tmp_path_factory.mktemp("site"),
            FULLPASS_PRIVATE="1",
            FULLPASS_RATE_LIMITS="0",
            FULLPASS_SMTP_URL=f"smtp://127.0.0.1:{mail.port}",
            FULLPASS_GITHUB_URL=github.url,
            FULLPASS_GITHUB_CLIENT_ID=stand_ins.CLIENT_ID,
            FULLPASS_GITHUB_SECRET=stand_ins.CLIENT_SECRET,
            FULLPASS_WEB_WORKERS="1",
        )
        site.mailbox, site.github = mail.handler, github
        with site.serving("--empty"):
            site.keeper = signed_in(site, "maintainer", site.password)
            yield site
    assert "Traceback" not in site.log


@pytest.fixture(autouse=True)
def _working_servers(site):
    site.mailbox.is_full = site.github.is_down = False


def browser(site):
    return httpx.Client(
        base_url=site.url, follow_redirects=True, timeout=60, headers={"Accept": "text/html"}
    )


def post_form(client, url, **fields):
    page = client.get(url)
    return client.post(page.url, data=fields | {"csrfmiddlewaretoken": client.cookies["csrftoken"]})


def sign_in(client, login, password=PASSWORD):
    return post_form(client, "/accounts/login/", login=login, password=password)


def signed_in(site, login, password=PASSWORD):
    client = browser(site)
    assert sign_in(client, login, password).url.path == "/submit/"
    return client


def invited(site):
    page, client = post_form(site.keeper, "/maintain/people/").text, browser(site)
    client.get(re.search(r"http://\S+/invitation/[\w-]+/", page)[0])
    return client


def sign_up(client, name, email=None):
    email = email or f"{name}@x.example"
    return post_form(client, "/accounts/signup/", username=name, email=email, **PASSWORDS)


def member(site, name):
    sign_up(invited(site), name)
    post_form(browser(site), site.mailbox.last_link())
    return signed_in(site, name)


def with_github(site, client, name):
    site.github.user = name and {"id": hash(name), "login": name, "email": f"{name}@x.example"}
    return post_form(client, "/accounts/github/login/")


def test_an_address_is_verified_before_the_first_sign_in(site):
    sign_up(invited(site), "ada")
    assert sign_in(browser(site), "ada").url.path == "/accounts/confirm-email/"
    post_form(browser(site), site.mailbox.last_link())
    assert sign_in(browser(site), "ada").url.path == "/submit/"


def test_a_verified_address_signs_in(site):
    member(site, "abe")
    assert sign_in(browser(site), "Abe@x.example").url.path == "/submit/"


def test_a_mistyped_address_is_corrected_under_the_same_name_and_invitation(site):
    client = invited(site)
    assert "al@x.exmaple" in sign_up(client, "al", "al@x.exmaple").text
    mistyped = site.mailbox.last_link()
    assert "al@x.example" in sign_up(client, "al").text
    assert "expired or is invalid" in browser(site).get(mistyped).text
    post_form(browser(site), site.mailbox.last_link())
    assert sign_in(browser(site), "al@x.example").url.path == "/submit/"


def test_an_unverified_name_goes_only_to_whoever_knows_its_password(site):
    sign_up(invited(site), "amy", "amy@x.exmaple")
    form = {"username": "amy", "email": "b@x.example", **dict.fromkeys(PASSWORDS, "another one")}
    assert "already exists" in post_form(invited(site), "/accounts/signup/", **form).text
    later = browser(site)
    assert "Sign up again" in sign_in(later, "amy").text
    assert "by invitation" in sign_up(later, "a-friend").text
    assert "amy@x.example" in sign_up(later, "amy").text


def test_a_verified_name_is_never_given_away(site):
    member(site, "ann")
    assert "already exists" in sign_up(invited(site), "ann", "ann@y.example").text


def test_a_page_says_that_a_mail_was_sent_only_if_one_was(site):
    sent = len(site.mailbox)
    assert "We have sent" not in browser(site).get("/accounts/confirm-email/").text
    assert "We have sent" in sign_up(invited(site), "art").text
    assert "We have sent" in sign_in(browser(site), "art").text
    assert [mail["To"] for mail in site.mailbox[sent:]] == ["art@x.example"] * 2


def test_a_runs_mail_links_to_the_site_with_no_address_set(site, tmp_path):
    site.run("benchmark", "add", factories.benchmark_folder(tmp_path), "--slug=demo")
    token = re.search(r"fp_[\w-]{40,}", post_form(member(site, "ava"), "/account/tokens/").text)[0]
    files = {"archive": ("run.zip", factories.zip_bytes(factories.run_files(["a"])))}
    run = site.api(token).post("runs/", data=TAGS, files=files).json()
    wait_for(lambda: "rejected" in site.mailbox[-1]["Subject"], what="the mail")
    assert f"{site.url}/runs/{run['id']}/" in site.mailbox[-1].get_content()


def test_every_account_page_opens_with_its_scripts(site):
    for client, count in ((member(site, "bea"), 9), (site.keeper, 10)):
        tabs = re.search(r'aria-label="Account">(.*?)</nav>', client.get("/account/").text, re.S)
        paths = re.findall(r'href="([^"]+)"', tabs[1])
        assert len(paths) == count
        for path in paths:
            page = client.get(path)
            assert page.status_code == 200, path
            for asset in re.findall(r'(?:src|href)="(/static/[^"]+)"', page.text):
                assert browser(site).get(asset, follow_redirects=False).status_code == 200, asset


def test_a_second_address_can_be_added(site):
    client = member(site, "cy")
    post_form(client, "/accounts/email/", email="cy@y.example", action_add="")
    post_form(client, site.mailbox.last_link())
    assert client.get("/accounts/email/").text.count("Verified") == 2


def test_signing_up_with_a_known_address_tells_only_its_owner(site):
    with_github(site, invited(site), "known")
    reply = sign_up(invited(site), "another", "known@x.example")
    assert reply.url.path == "/accounts/confirm-email/"
    assert site.mailbox[-1]["To"] == "known@x.example"
    assert "already exists" in site.mailbox[-1].get_content()


def test_a_spent_link_to_reset_a_password_says_so_in_plain_words(site):
    page = httpx.get(f"{site.url}/accounts/password/reset/key/1-spent/", timeout=60)
    assert "This link no longer works" in page.text


def test_a_reset_by_mail_offers_to_revoke_tokens(site):
    token = re.search(r"fp_[\w-]{40,}", post_form(member(site, "di"), "/account/tokens/").text)[0]
    client = browser(site)
    post_form(client, "/accounts/password/reset/", email="di@x.example")
    assert "Also revoke my API tokens (1)" in client.get(site.mailbox.last_link()).text
    new = {"password1": "another one", "password2": "another one", "revoke_tokens": "on"}
    assert post_form(client, site.mailbox.last_link(), **new).url.path.endswith("/key/done/")
    signed_in(site, "di", "another one")
    assert site.api(token).get("runs/").status_code == 401


def test_a_failing_mail_server_keeps_no_name_and_claims_no_mail(site):
    client, sent = invited(site), len(site.mailbox)
    site.mailbox.is_full = True
    for _ in range(2):
        reply = sign_up(client, "eve")
        assert reply.status_code == 503
        assert "No account was made" in reply.text
    assert post_form(client, "/accounts/password/reset/", email="eve@x.example").status_code == 503
    site.mailbox.is_full = False
    assert "refused the address" in sign_up(client, "eve", "nobody@x.example").text
    assert sign_up(client, "eve").url.path == "/accounts/confirm-email/"
    assert [mail["To"] for mail in site.mailbox[sent:]] == ["eve@x.example"]


def test_a_failing_mail_server_costs_a_member_nothing(site):
    client = member(site, "flo")
    site.mailbox.is_full = True
    reply = post_form(client, "/accounts/email/", email="flo@y.example", action_add="")
    assert "The mail was not sent" in reply.text
    site.mailbox.is_full = False
    post_form(client, "/accounts/email/", email="flo@y.example", action_send="")
    assert site.mailbox[-1]["To"] == "flo@y.example"


def test_github_signs_up_only_the_invited_and_then_signs_them_in(site):
    assert "Sign-up is by invitation" in with_github(site, browser(site), "gus").text
    first = invited(site)
    second = browser(site)
    second.cookies.update(first.cookies)
    assert with_github(site, first, "gus").url.path == "/submit/"
    assert "Sign-up is by invitation" in with_github(site, second, "hal").text
    assert with_github(site, browser(site), "gus").url.path == "/submit/"


def test_a_suspended_person_cannot_come_back_through_github(site):
    with_github(site, invited(site), "ivy")
    people = site.keeper.get("/maintain/people/").text
    page = re.search(r'href="([^"]+)">ivy<', people)[1]
    post_form(site.keeper, f"{page}suspend/", reason="Spam.")
    assert "This account is suspended" in with_github(site, invited(site), "ivy").text


def test_a_refusal_or_an_outage_at_github_gets_a_page(site):
    assert "cancel" in with_github(site, browser(site), None).text.lower()
    site.github.is_down = True
    assert "Login Failure" in with_github(site, invited(site), "jo").text


def test_the_policy_lets_the_sign_in_form_lead_to_github(site):
    policy = browser(site).get("/accounts/login/").headers["Content-Security-Policy"]
    assert policy.endswith(f"form-action 'self' {site.github.url}")


def test_the_install_line_works_with_a_token_only(site):
    page = html.unescape(post_form(site.keeper, "/account/tokens/").text)
    token, line = re.search(r"fp_[\w-]{40,}", page)[0], re.search(r'install "([^"]+)"', page)[1]
    assert httpx.get(line.replace("$FULLPASS_TOKEN", token)).content.startswith(b"PK")
    assert httpx.get(line.replace("$FULLPASS_TOKEN", "")).status_code == 401
