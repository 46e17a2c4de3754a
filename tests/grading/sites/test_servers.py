"""Apps with a server: started in the sandbox, fresh for each check, and reached by real HTTP."""

import pytest

from fullpass_formats.benchmarks.task_settings import Environment, Server
from fullpass_formats.grades.verdicts import Outcome, encode
from grading.browser.chromium import open_chromium
from grading.build.builder import Builder
from grading.faults import EnvironmentUnavailable
from grading.judging.tools.page_tools import Tab
from grading.options import GradingOptions
from grading.sites import server as server_module
from tests.grading.trouble import kill_sandbox_of

# A guest book that keeps its entries in a file, and tells open pages of each by a WebSocket.
GUEST_BOOK = """
const fs = require("fs"), crypto = require("crypto"), sockets = [];
const page = user => `<h1>${fs.readFileSync("title.txt")}</h1><p id="user">${user}</p>
  <form method="post" action="/sign"><input name="name"><button>Sign</button></form>
  <p id="book">${fs.readFileSync("book.txt")}</p><p id="live"></p><script>
  const socket = new WebSocket("ws://" + location.host + "/live");
  socket.onopen = () => live.textContent = "connected";
  socket.onmessage = event => live.textContent = event.data;</script>`;
require("http").createServer(async (request, reply) => {
  if (request.url == "/crash") process.exit(1);
  if (request.url == "/hang") for (;;);
  if (request.method != "POST") {
    return reply.setHeader("content-type", "text/html").end(page(request.headers.cookie ?? ""));
  }
  const name = String(Buffer.concat(await request.toArray())).slice(5);
  fs.appendFileSync("book.txt", name + ";");
  console.log("signed by", name);
  sockets.forEach(socket => socket.write(Buffer.from([129, name.length, ...Buffer.from(name)])));
  reply.writeHead(303, {location: "/", "set-cookie": "user=" + name}).end();
}).on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  socket.write("HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n" +
    `Sec-WebSocket-Accept: ${crypto.hash("sha1", key, "base64")}\\r\\n\\r\\n`);
  sockets.push(socket.on("error", () => {}));
}).listen(process.env.PORT, "127.0.0.1", () => console.log("listening"));
"""
SIGNING = """
    def criterion_1(page):
        assert page.inner_text("#book") == ""
        page.fill("input", "Ada")
        page.click("button")
        expect(page.locator("#user")).to_have_text("user=Ada")
        expect(page.locator("#book")).to_have_text("Ada;")
    def criterion_2(page): criterion_1(page)
"""


def serve(bench, command, files, **settings):
    bench.settings = {"server": Server(command=command), **settings}
    bench.submit(files)


@pytest.fixture
def guest_book(bench):
    serve(bench, "node server.js", {"server.js": GUEST_BOOK, "book.txt": "", "title.txt": "Guests"})
    return bench


def reasons(grade):
    return [grade.message, *(criterion.first.reason for criterion in grade.criteria)]


@pytest.mark.long
def test_posts_cookies_and_websockets_reach_a_fresh_copy_in_each_check(guest_book, leftovers):
    guest_book.write(guest_book.folder, {"flip/title.txt": "Other"})
    grade = guest_book.grade(f"""{SIGNING}
    def refute_1(page): assert page.inner_text("h1") == "Other"
    def criterion_3(page):
        other = page.context.browser.new_context().new_page()
        other.goto("/")
        expect(other.locator("#live")).to_have_text("connected")
        assert page.request.post("/sign", form={{"name": "Bo"}}).ok
        expect(other.locator("#live")).to_have_text("Bo")
        assert "user=Bo" in page.reload().text()
        assert "user=Bo" not in other.reload().text()
    """)
    assert encode(grade.verdicts) == "PPP", reasons(grade)
    assert "listening" in guest_book.read("build-log")
    assert "signed by" not in guest_book.read("build-log")
    assert "signed by Ada" in guest_book.read("criterion-1-server")
    assert "blocked" not in guest_book.read("console").replace("was blocked", "")
    assert (guest_book.app / "book.txt").read_text() == ""
    assert leftovers() == []


@pytest.mark.long
def test_server_is_fresh_without_the_sandbox_too(guest_book):
    grade = guest_book.grade(SIGNING, sandbox=False)
    assert encode(grade.verdicts) == "PP", reasons(grade)


@pytest.mark.long
@pytest.mark.parametrize("overlays", [True, False])
def test_judge_keeps_its_state_when_the_server_is_killed(
    guest_book, sandbox, monkeypatch, overlays
):
    if not overlays:
        monkeypatch.setattr(server_module, "has_overlays", lambda _: False)
    options = GradingOptions()
    site = Builder(sandbox, options, guest_book.task()).site(guest_book.app, print)
    with open_chromium(sandbox, options) as chromium:
        tab = Tab(chromium, site)
        tab.run("type", {"target": "input", "text": "Ada"})
        assert "user=Ada" in tab.run("click", {"target": "button"}).text
        assert kill_sandbox_of(lambda command: command.startswith("node server.js"))
        seen = tab.run("go", {"path": "/"}).text
    assert "your actions were repeated" in seen
    assert seen.endswith(("paragraph: Ada;", "paragraph: Ada;\n  - paragraph: connected")), seen


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo no database; sleep 600", "did not listen on $PORT at 127.0.0.1 within 2 seconds"),
        ("echo no database; exit 3", "ended with status 3 before it listened"),
        ("echo no database; kill -9 $$", "ended with status 137 before it listened"),
    ],
)
def test_server_that_never_listens_scores_zero_with_its_log(bench, leftovers, command, message):
    serve(bench, "sh start.sh", {"start.sh": command})
    grade = bench.grade(page_seconds=2)
    assert grade.outcome == Outcome.APP_TIMEOUT
    assert message in grade.message
    assert "no database" in bench.read("build-log")
    assert leftovers() == []


@pytest.mark.slow
def test_server_that_crashes_or_hangs_fails_that_check_alone(guest_book):
    grade = guest_book.grade("""
        def criterion_1(page): page.goto("/crash")
        def criterion_2(page): page.request.get("/crash")
        def criterion_3(page): page.request.get("/hang", timeout=500)
        def criterion_4(page): page.request.get("/").json()
        def criterion_5(page): assert page.inner_text("h1") == "Guests"
    """)
    assert encode(grade.verdicts) == "FFFFP"


@pytest.mark.long
def test_server_reaches_no_listener_and_no_file_of_the_task(bench, listener):
    script = f"""require("http").createServer(async (request, reply) => {{
        const elsewhere = {{location: "{listener.url}"}};
        if (request.url == "/away") return reply.writeHead(302, elsewhere).end();
        const network = await fetch("{listener.url}").then(() => "open", () => "closed");
        reply.end(network + " " + require("fs").existsSync("{bench.folder}/checks.py"));
    }}).listen(process.env.PORT)"""
    serve(bench, "node server.js", {"server.js": script})
    grade = bench.grade("""
        def criterion_1(page): assert page.inner_text("body") == "closed false"
        def criterion_2(page): page.request.get("/away")
    """)
    assert encode(grade.verdicts) == "PF", reasons(grade)
    assert listener.seen == []


@pytest.mark.long
def test_python_server_with_no_environment_is_the_tasks_fault(bench):
    serve(bench, "python2.1 app.py", {"app.py": ""})
    with pytest.raises(EnvironmentUnavailable, match=r"needs python2\.1"):
        bench.grade()


@pytest.mark.long
def test_app_that_lost_its_packages_scores_zero(bench):
    serve(bench, "next start", {"page.js": ""})
    bench.write(bench.folder, {"project/package.json": {"private": True}})
    assert bench.grade().outcome == Outcome.APP_TIMEOUT


VISITS = """
    def criterion_1(page):
        expect(page.locator("h1")).to_have_text("Visits: 0")
        page.click("button")
        expect(page.locator("h1")).to_have_text("Visits: 1")
        expect(page.locator("p")).to_have_text("known")
    def criterion_2(page): criterion_1(page)
"""
FORM = '<form method="post" action="/visit"><button>Visit</button></form>'
EXPRESS = {
    "package.json": {"dependencies": {"express": "5.1.0"}, "scripts": {"start": "node app.js"}},
    "app.js": f"""let visits = 0;
        require("express")()
          .get("/", (request, reply) => reply.send(
            `<h1>Visits: ${{visits}}</h1><p>${{request.headers.cookie?.slice(2)}}</p>{FORM}`))
          .post("/visit", (_, reply) => (visits++, reply.cookie("u", "known").redirect("/")))
          .listen(process.env.PORT);""",
}
FLASK = {
    "app.py": f"""import sqlite3, flask
app = flask.Flask(__name__)
app.secret_key = "example"
def query(sql):
    with sqlite3.connect("visits.db") as database:
        return database.execute(sql).fetchall()
query("create table if not exists visits (at)")
@app.get("/")
def index():
    count = len(query("select * from visits"))
    return f'<h1>Visits: {{count}}</h1><p>{{flask.session.get("u")}}</p>{FORM}'
@app.post("/visit")
def visit():
    query("insert into visits values (1)")
    flask.session["u"] = "known"
    return flask.redirect("/")
"""
}
NEXT = {
    "package.json": {
        "dependencies": {"next": "^15.5.0", "react": "19.1.0", "react-dom": "19.1.0"},
        "scripts": {"build": "next build"},
    },
    "app/layout.js": "export default ({children}) => <html><body>{children}</body></html>",
    "app/page.js": f"""import {{cookies}} from "next/headers";
        export default async function Page() {{
          const user = (await cookies()).get("u")?.value;
          return <><h1>Visits: {{globalThis.visits ?? 0}}</h1><p>{{user}}</p>{FORM}</>;
        }}""",
    "app/visit/route.js": """import {NextResponse} from "next/server";
        export function POST(request) {
          globalThis.visits = (globalThis.visits ?? 0) + 1;
          const reply = NextResponse.redirect(new URL("/", request.url), 303);
          reply.cookies.set("u", "known");
          return reply;
        }""",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "files", "environment"),
    [
        pytest.param("npm start", EXPRESS, None, id="express"),
        pytest.param(
            "flask run --port $PORT",
            FLASK,
            Environment(python="3.11", pip=("flask==3.1.0",)),
            id="flask",
        ),
        pytest.param("next start", NEXT, None, id="next"),
    ],
)
def test_real_frameworks(bench, command, files, environment):
    serve(bench, command, files, environment=environment)
    grade = bench.grade(VISITS)
    assert encode(grade.verdicts) == "PP", [reasons(grade), bench.read("build-log")]
