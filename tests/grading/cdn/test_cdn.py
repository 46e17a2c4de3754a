"""Loading from CDNs, against a stand-in on loopback."""

import base64
import hashlib
import socket
from dataclasses import replace

import pytest

from grading.browser.chromium import open_chromium
from grading.cdn import Blocked, CdnAnswer, Gateway, first_answer
from grading.faults import CdnOutage
from grading.options import GradingOptions
from grading.settings.cdn import DEFAULT_HOSTS, CdnOptions
from grading.sites.static import StaticSite

SCRIPT = ("Content-Type", "text/javascript")


@pytest.fixture
def options(listener, tmp_path):
    return CdnOptions((listener.url,), str(tmp_path / "cache"))


@pytest.fixture
def get(listener, options):
    """Asks as a new task would."""

    def get(path):
        gateway = Gateway(options)
        try:
            return gateway.get(listener.url + path)
        finally:
            gateway.disconnect()

    return get


def test_tests_have_no_cdn_hosts():
    assert GradingOptions().cdn.hosts == GradingOptions.from_environment().cdn.hosts == ()


def test_hosts_and_cache_come_from_the_environment():
    read = CdnOptions.from_environment
    assert read({"FULLPASS_DATA": "/d"}) == CdnOptions(DEFAULT_HOSTS, "/d/cache/cdn")
    assert read({"XDG_CACHE_HOME": "/x"}).cache == "/x/fullpass/cdn"
    named = read({"FULLPASS_CDN_HOSTS": "default, A.test", "FULLPASS_CACHE": "/c"})
    assert named == CdnOptions((*DEFAULT_HOSTS, "a.test"), "/c/cdn")


@pytest.mark.parametrize("status", [200, 404])
def test_every_task_gets_the_first_answer(listener, get, status):
    listener.replies["/a"] = status, b"first"
    get("/a")
    listener.replies["/a"] = 200, b"second"
    assert get("/a#part") == CdnAnswer(status, body=b"first")
    assert listener.seen == ["/a"]


def test_first_writer_wins(tmp_path):
    first_answer(tmp_path, "u", lambda: CdnAnswer(200, body=b"first"))
    assert first_answer(tmp_path, "u", pytest.fail).body == b"first"
    assert len(list(tmp_path.glob("*/*"))) == 1


def test_an_answer_that_an_earlier_release_kept_still_stands(tmp_path):
    name, digest = (hashlib.sha256(text).hexdigest() for text in (b"u", b"old"))
    head = f'{{"status": 200, "content_type": "", "location": "", "sha256": "{digest}"}}'
    (tmp_path / name[:2]).mkdir()
    (tmp_path / name[:2] / name).write_text(f"{head}\nold")
    assert first_answer(tmp_path, "u", pytest.fail).body == b"old"


def test_damaged_cache_is_our_fault(get, tmp_path):
    get("/a")
    (file,) = tmp_path.glob("cache/*/*")
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(CdnOutage, match="cache"):
        get("/a")


def test_each_redirect_is_checked_and_carries_no_cookie(listener, get):
    elsewhere = listener.url.replace("127.0.0.1", "localhost")
    for path, target in {"/a": "/b", "/b": "/end", "/c": f"{elsewhere}/out", "/d": "/d"}.items():
        listener.replies[path] = 302, b"", ("Location", target), ("Set-Cookie", "a=b")
    assert get("/a").status == 200
    assert listener.headers[0] == listener.headers[2]
    with pytest.raises(Blocked, match="redirects to a host"):
        get("/c")
    with pytest.raises(Blocked, match="too often"):
        get("/d")
    assert "/out" not in listener.seen


@pytest.mark.parametrize(
    "form", ["http://me@127.0.0.1:{}/", "ftp://127.0.0.1:{}/", "http://localhost:{}/"]
)
def test_addresses_that_only_resemble_a_listed_one_are_blocked(listener, options, form):
    with pytest.raises(Blocked):
        Gateway(options).get(form.format(listener.server_port))
    assert not listener.seen


@pytest.mark.parametrize("status", [403, 429, 503])
def test_failure_is_ours_quotes_no_address_and_is_not_kept(listener, get, status):
    listener.status = status
    with pytest.raises(CdnOutage) as raised:
        get("/secret")
    assert "secret" not in str(raised.value)
    assert "secret" in raised.value.detail
    listener.status = 200
    assert get("/secret").status == 200


def test_unreachable_host_is_our_fault_and_is_asked_by_https(options):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{not_listening.getsockname()[1]}"
        with pytest.raises(CdnOutage) as raised:
            Gateway(replace(options, hosts=(host,))).get(f"http://{host}/a")
    assert f"https://{host}/a" in raised.value.detail


def test_file_that_is_too_large_is_blocked(get, monkeypatch):
    monkeypatch.setattr("grading.cdn.MAX_FILE_BYTES", 1)
    with pytest.raises(Blocked, match="larger than"):
        get("/a")


@pytest.mark.parametrize(("limit", "value"), [("MAX_TASK_FILES", 2), ("MAX_TASK_BYTES", 4)])
def test_a_task_can_load_only_so_much_cached_or_not(listener, options, monkeypatch, limit, value):
    monkeypatch.setattr(f"grading.cdn.{limit}", value)
    for gateway in (Gateway(options), Gateway(options)):
        for path in ("/1", "/2", "/1"):
            gateway.get(listener.url + path)
        with pytest.raises(Blocked, match="too much"):
            gateway.get(f"{listener.url}/3")
        gateway.disconnect()
    assert listener.seen == ["/1", "/2"]


def test_page_gets_modules_and_checked_scripts_and_sends_only_the_address(bench, listener, options):
    code = b"document.title = 'checked'"
    integrity = base64.b64encode(hashlib.sha256(code).digest()).decode()
    listener.replies["/a.js"] = 200, code, SCRIPT
    listener.replies["/b.js"] = 200, b"export default 'module'", SCRIPT
    url = listener.url
    page = f"""<script src="{url}/a.js" integrity="sha256-{integrity}" crossorigin></script>
        <script type="module">
          import word from "{url}/b.js";
          await fetch("{url}/data", {{headers: {{"x-mine": "secret"}}}});
          await fetch("{url}/post", {{method: "POST"}}).catch(() => {{}});
          document.body.append(document.title, " ", word);
        </script><body>"""
    bench.submit({"index.html": page})
    bench.grade(cdn=options)
    assert bench.read("text") == "checked module"
    assert sorted(listener.seen) == ["/a.js", "/b.js", "/data"]
    assert all(headers == listener.headers[0] for headers in listener.headers)
    assert f"served: {url}/a.js (200, sha256 " in bench.read("console")
    assert f"blocked: POST {url}/post" in bench.read("console")


def test_failing_or_slow_cdn_is_never_the_pages_fault(bench, listener, options, sandbox):
    bench.submit({"index.html": f'<script src="{listener.url}/a.js"></script>Hello'})
    with open_chromium(sandbox, GradingOptions(page_seconds=120, cdn=options)) as chromium:

        def visit(script="0"):
            with chromium.visit(StaticSite(bench.app)) as opened:
                opened.page.evaluate(script)

        listener.status = 503
        with pytest.raises(CdnOutage, match="could not fetch"):
            visit()
        listener.status, listener.delay = 200, 2.1
        visit()
        late = f"fetch('{listener.url}/late')"
        with pytest.raises(CdnOutage, match="too slow"):
            visit(late)
        visit(late)


@pytest.mark.slow
def test_page_that_runs_out_of_time_while_we_fetch_has_not_timed_out(bench, listener, options):
    bench.submit({"index.html": f'<script src="{listener.url}/a.js"></script>'})
    listener.delay = 12
    with pytest.raises(CdnOutage, match="too slow"):
        bench.grade(cdn=options, page_seconds=6)


def test_one_forbidden_address_on_a_working_host_is_the_apps_affair(listener, get):
    listener.replies["/private.png"] = (403, b"")
    assert get("/private.png").status == 403


@pytest.mark.long
def test_large_file_from_a_cdn_does_not_cross_playwrights_pipe(bench, listener, options, sandbox):
    code = b"document.title = 'ran'//" + b"." * 24 * 2**20
    integrity = base64.b64encode(hashlib.sha256(code).digest()).decode()
    listener.replies["/large.js"] = 200, code, SCRIPT
    address = f"{listener.url}/large.js"
    script = f'<script src="{address}" integrity="sha256-{integrity}" crossorigin></script>'
    bench.submit({"index.html": f"{script}Hello"})
    with (
        open_chromium(sandbox, GradingOptions(page_seconds=10, cdn=options)) as chromium,
        chromium.visit(StaticSite(bench.app)) as visit,
    ):
        title = visit.page.title()
    assert title == "ran", visit.console
