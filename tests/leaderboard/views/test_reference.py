import html
import re
from statistics import fmean

from fullpass_formats.grades.scoring import Tally
from fullpass_formats.grades.verdicts import Verdict


def test_the_worked_example_is_what_the_site_computes(client, db):
    page = client.get("/methodology/").content.decode()
    table = re.search(r'class="worked".*?</table>', page, re.S)[0]
    tallies = []
    for line in re.findall(r'"row">(\d[^<]*)', table):
        counts = re.findall(r"(\d) (\w+)", line)
        tallies.append(Tally.of([Verdict(name) for n, name in counts for _ in range(int(n))]))
    assert len(tallies) == 3
    means = [
        f"{100 * fmean(getattr(tally, metric) for tally in tallies):.1f}"
        for metric in ("full_pass", "strict", "graded")
    ]
    assert re.findall(r"([\d.]+)%", table.partition("<tfoot>")[2]) == means


def test_the_api_page_has_every_route_and_needs_no_script(client, db):
    page = client.get("/api/docs/").content.decode()
    for path, operations in client.get("/api/v1/schema/").json()["paths"].items():
        for method in operations:
            assert f"{method.upper()}</span> {path}</h3>" in page
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(re.findall(r' id="([^"]+)"', page))
    assert "<code>full_pass_interval</code>" in page
    assert "-F archive=@FILE" in page
    assert re.findall(r"<script[^>]*>", page) == ['<script type="module" src="/static/js/copy.js">']
    assert not re.search(r'(?:href|src)="(?:https?:)?//', page)


def test_curl_lines_without_a_token_work(client, version):
    page = html.unescape(client.get("/api/docs/").content.decode())
    paths = re.findall(r"<pre data-copy>curl 'http://testserver([^']+)'", page)
    filled = [path.replace("benchmarks/SLUG", "benchmarks/demo") for path in paths]
    complete = [path for path in filled if path.islower()]
    assert "/api/v1/benchmarks/demo/leaderboard/" in complete
    assert {path: client.get(path).status_code for path in complete} == dict.fromkeys(complete, 200)
