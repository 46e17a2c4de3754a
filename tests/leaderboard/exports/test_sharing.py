import csv
import html
import io
import json
import re
import zipfile
from xml.etree import ElementTree

import pytest
from PIL import Image

from leaderboard import publishing
from leaderboard.exports import badges
from leaderboard.models import Entry, Grader
from leaderboard.names import merging
from leaderboard.names.aliases import Tags
from leaderboard.results.assessments import make_live
from leaderboard.results.entries import refresh_rows
from leaderboard.results.external_figures import Citation, CitedFigures, publish_cited
from tests import factories

ATOM = {"": "http://www.w3.org/2005/Atom"}
MODEL = '=cmd|<b>"模型"</b> }{ & 5%'
HARNESS = "@x [a](http://example.com) \\input"
SOURCE = "Example <i>paper</i> & co."


def overall(run):
    return Entry.objects.get(assessments__run=run, task_set__key="all", retired_at=None)


def text(client, url):
    response = client.get(url)
    assert response.status_code == 200
    return response.content.decode("utf-8-sig")


def meta(page, name):
    return html.unescape(re.search(f'(?:property|name)="{name}" content="([^"]*)"', page)[1])


def badge_lines(client, entry):
    svg = ElementTree.fromstring(text(client, f"/rows/{entry.row_id}/badge.svg"))
    return [node.text for node in svg.findall(".//{*}text")]


def feed_titles(client, url="/feed.atom"):
    feed = ElementTree.fromstring(client.get(url).content)
    return [node.text for node in feed.findall("entry/title", ATOM)]


def banner(client, entry, kind="changed"):
    page = text(client, f"/cite/{entry.id}/")
    found = re.search(f'data-banner="{kind}".*?</section>', page, re.S)
    return found and found[0]


@pytest.fixture
def run(version, maintainer):
    return factories.graded_run(version, maintainer)


@pytest.fixture
def hostile(version):
    """Hostile names, with no coverage."""
    figures = [CitedFigures("all", 66.7)]
    return overall(publish_cited(version, Tags(MODEL, HARNESS, "-1"), figures, Citation(SOURCE)))


SURFACES = [
    *(f"/b/demo/export.{extension}" for extension in ("csv", "json", "md", "eee.json")),
    "/b/demo/embed/",
    "/b/demo/feed.atom",
    "/feed.atom",
    "/cite/{0.id}/",
    "/rows/{0.row_id}/badge.svg",
]


def test_every_surface_has_completion_coverage_and_harness(client, run):
    for url in SURFACES:
        content = text(client, url.format(overall(run)))
        for expected in ("33.3", "50.0", "Model A", "Harness H"):
            assert expected in content, url
        assert factories.SECRET not in content


def test_unknown_coverage_is_never_a_number(client, hostile):
    for url in SURFACES:
        content = text(client, url.format(hostile))
        assert ('"strict": null' if url.endswith("export.json") else "not reported") in content, url


def test_unpublished_runs_are_on_no_surface(client, version, maintainer):
    factories.graded_run(version, maintainer, publish=False)
    for url in SURFACES:
        if "{" not in url:
            assert "Model A" not in text(client, url)
    assert client.get("/b/demo/card.png").status_code == 200


def test_json_has_the_rows_of_the_api(client, run):
    exported = client.get("/b/demo/export.json?track=X").json()
    api = client.get("/api/v1/benchmarks/demo/leaderboard/?track=X").json()
    assert exported["results"][0].pop("cite_url").startswith("http://testserver/cite/")
    for name in ("benchmark", "version", "track", "provenance", "grader", "results"):
        assert exported[name] == api[name]


def test_exports_follow_the_page_query(client, run, version, maintainer):
    factories.graded_run(version, maintainer, ("PP", "PP", "PP"), model="Model B")
    page = text(client, "/b/demo/?track=X&model=model-a")
    link = html.unescape(re.search(r'href="(/b/demo/export\.csv[^"]+)"', page)[1])
    (row,) = csv.DictReader(io.StringIO(text(client, link)))
    assert (row["model"], row["rank"], row["track"]) == ("Model A", "2", "X")
    assert (row["full_pass"], row["strict"], row["grader"]) == ("50.0", "75.0", "checks")


def test_bad_addresses_are_refused(client, run):
    refused = client.get("/b/demo/export.csv?track=Z")
    assert refused.status_code == 400
    assert b"has no track" in refused.content
    for url in ("/b/demo/export.xls", "/b/none/feed.atom", f"/cite/{run.id}/"):
        assert client.get(url).status_code == 404
    assert client.get(f"/rows/{run.id}/badge.svg").status_code == 404


def test_csv_holds_no_formula(client, hostile):
    (row,) = csv.DictReader(io.StringIO(text(client, "/b/demo/export.csv")))
    assert [row["model"], row["harness"], row["harness_version"]] == [
        f"'{MODEL}",
        f"'{HARNESS}",
        "'-1",
    ]
    assert (row["strict"], row["citation"]) == ("not reported", SOURCE)


def test_markdown_keeps_names_as_text(client, hostile):
    document = text(client, "/b/demo/export.md")
    heading, _, row = (line for line in document.splitlines() if line.startswith("|"))
    assert len(re.findall(r"(?<!\\)\|", row)) == heading.count("|")
    assert "<" not in document
    assert r"\@x \[a\](http\://example.com) \\input" in row
    assert "Source: Example &lt;i&gt;paper" in document


def test_every_eval_ever_leaves_out_unknown_scores(client, hostile):
    (record,) = client.get("/b/demo/export.eee.json").json()
    (result,) = record["evaluation_results"]
    assert result["score_details"]["score"] == 66.7
    assert result["score_details"]["details"]["harness"] == HARNESS
    assert record["source_metadata"]["source_type"] == "documentation"
    assert record["source_metadata"]["additional_details"]["citation"] == SOURCE


def test_names_stay_text_in_xml_and_pages(client, hostile):
    assert badge_lines(client, hostile)[0] == f"{MODEL} in {HARNESS} -1"
    assert feed_titles(client)[0].startswith(f"New result: {MODEL} in {HARNESS}")
    summary = ElementTree.fromstring(client.get("/feed.atom").content).find("entry/summary", ATOM)
    assert summary.get("type") == "html"
    assert "<" not in summary.text
    assert MODEL in html.unescape(summary.text)
    for url in (f"/cite/{hostile.id}/", "/b/demo/embed/", "/b/demo/"):
        page = text(client, url)
        assert MODEL in html.unescape(page)
        assert '<b>"' not in page
        assert "<i>paper" not in page


def test_a_control_character_does_not_break_xml(client, run, version):
    version.benchmark.name = "De\x08mo"
    version.benchmark.save(update_fields=["name"])
    assert "De mo" in feed_titles(client, "/b/demo/feed.atom")[0]
    assert "De mo" in badge_lines(client, overall(run))[1]


def test_bibtex_is_escaped(client, hostile):
    page = text(client, f"/cite/{hostile.id}/")
    bibtex = html.unescape(re.search(r'id="bibtex">(.*?)</pre>', page, re.S)[1])
    assert r"\textbraceright{}\textbraceleft{} \& 5\%" in bibtex
    assert r"\input" not in bibtex
    assert not re.search(r"(?<!\\)[%&]", bibtex)
    assert bibtex.count("{") == bibtex.count("}")


def test_the_sentence(client, run, hostile):
    entry = overall(run)
    assert meta(text(client, f"/cite/{entry.id}/"), "og:description") == (
        "On Demo (version 1, all tasks), Model A in Harness H 1.0 fully completed 1 of 3 tasks "
        "(33.3%; 95% interval 6.1% to 79.2%) and met 50.0% of the criteria in an average task; "
        "graded by Fullpass (grader: Tests and checks), "
        f"as listed on {entry.created_at.day} {entry.created_at:%B %Y}."
    )
    cited = meta(text(client, f"/cite/{hostile.id}/"), "og:description")
    assert "2 of 3 tasks (66.7%), with" in cited
    assert "coverage not reported; quoted from Example <i>paper</i> & co, not reproduced" in cited


def test_previews_use_the_site_url(client, run, settings):
    settings.SITE_URL = "https://board.example"
    for url in ("/b/demo/", f"/cite/{overall(run).id}/"):
        page = text(client, url)
        for name in ("og:title", "og:description", "twitter:title", "twitter:description"):
            for expected in ("Model A in Harness H", "33.3%", "50.0%"):
                assert expected in meta(page, name)
        image = meta(page, "og:image")
        assert image.startswith(settings.SITE_URL)
        card = client.get(image.removeprefix(settings.SITE_URL))
        assert Image.open(io.BytesIO(card.content)).size == (1200, 630)
    for url in ("/feed.atom", "/b/demo/export.md", "/api/docs/"):
        assert settings.SITE_URL in text(client, url)
        assert "testserver" not in text(client, url)


def test_cards_are_drawn_once_for_a_revision(client, hostile, monkeypatch):
    urls = ["/b/demo/card.png", f"/cite/{hostile.id}/card.png"]
    before = [client.get(url).content for url in urls]
    with monkeypatch.context() as patch:
        patch.delattr(badges, "_Card")
        assert [client.get(url).content for url in urls] == before
    publishing.withdraw(hostile.assessments.get().run, None)
    assert not {client.get(url).content for url in urls} & set(before)


def test_another_run_updates_the_badge_but_not_the_citation(client, run, version, maintainer):
    first = overall(run)
    assert banner(client, first) is None
    second = factories.graded_run(version, maintainer, ("PP", "PP", "PP"))
    assert "66.7%" in badge_lines(client, first)
    assert "1 of 3 tasks" in text(client, f"/cite/{first.id}/")
    assert f"/cite/{overall(run).id}/" in banner(client, first)
    assert "the mean of 2 runs" in text(client, f"/cite/{overall(run).id}/")

    publishing.withdraw(second, maintainer)
    assert "33.3%" in badge_lines(client, first)
    assert [title.split(":")[0] for title in feed_titles(client)] == [
        "Updated after a run was withdrawn",
        "New result",
        "New result",
    ]


def test_a_withdrawal_shows_everywhere(client, run, maintainer):
    entry = overall(run)
    publishing.withdraw(run, maintainer)
    assert "withdrawn" in badge_lines(client, entry)
    assert "%" not in text(client, f"/rows/{entry.row_id}/badge.svg")
    assert "no longer on" in banner(client, entry)
    assert meta(text(client, f"/cite/{entry.id}/"), "og:title").startswith("[Withdrawn]")
    assert [title.split(":")[0] for title in feed_titles(client)] == ["Withdrawn", "New result"]

    publishing.publish(run, maintainer)
    assert "33.3%" in badge_lines(client, entry)
    assert f"/cite/{overall(run).id}/" in banner(client, entry)


def test_a_merge_is_followed(client, run, version, maintainer):
    entry = overall(run)
    other = factories.graded_run(version, maintainer, model="Model B")
    merging.merge(run.model, other.model, maintainer)
    assert badge_lines(client, entry)[0].startswith("Model B")
    assert "Two names were merged" in banner(client, entry)
    assert f"/cite/{overall(other).id}/" in banner(client, entry)


def grade_again(run, grader):
    """Gives the run the grades of a perfect one, as a regrade does."""
    perfect = factories.graded_run(run.version, run.owner, ["PP"] * 3, publish=False, grader=grader)
    perfect.assessments.update(run=run, is_live=False)
    make_live(run.assessments.last())
    refresh_rows([run], Entry.Change.CORRECTED)
    return Entry.objects.get(task_set__key="all", full_pass=100)


def test_a_correction(client, run):
    entry = overall(run)
    corrected = grade_again(run, Grader.CHECKS)
    assert "Since corrected" in banner(client, entry)
    assert f"/cite/{corrected.id}/" in banner(client, entry)
    assert feed_titles(client)[0].startswith("Corrected")


def test_a_replaced_grader_or_version(client, run, version, tmp_path):
    entry = overall(run)
    assert banner(client, entry, "grader") is banner(client, entry, "version") is None
    regraded = grade_again(run, "other")
    version.current_grader = regraded.grader
    version.save(update_fields=["current_grader"])
    assert f"/cite/{regraded.id}/" in banner(client, entry, "grader")
    newer = factories.benchmark(tmp_path / "newer", tracks={"a": "X"})
    assert f"See version {newer.label}" in banner(client, entry, "version")


def test_a_benchmark_feed_has_its_own_results(client, run, maintainer, tmp_path):
    factories.graded_run(factories.benchmark(tmp_path / "other", "other"), maintainer, model="B")
    assert len(feed_titles(client)) == 2
    (title,) = feed_titles(client, "/b/demo/feed.atom")
    assert "Model A" in title


def test_only_the_embed_may_be_framed(client_of, run, maintainer):
    client = client_of(maintainer)
    embed = client.get("/b/demo/embed/")
    assert "X-Frame-Options" not in embed
    assert "frame-ancestors" not in embed["Content-Security-Policy"]
    assert not embed.cookies
    assert "Cookie" not in embed.get("Vary", "")
    assert embed.content == client_of(None).get("/b/demo/embed/").content
    for url in ("/b/demo/", f"/cite/{overall(run).id}/"):
        assert "frame-ancestors 'none'" in client.get(url)["Content-Security-Policy"]


def test_other_sites_may_only_read(client, run):
    origin = {"Origin": "https://elsewhere.example"}
    for url in ("/api/v1/benchmarks/", "/b/demo/export.csv", "/feed.atom"):
        reply = client.get(url, headers=origin)
        assert reply["Access-Control-Allow-Origin"] == "*"
        assert "Access-Control-Allow-Credentials" not in reply
    for reply in (client.post("/api/v1/runs/", headers=origin), client.get("/", headers=origin)):
        assert "Access-Control-Allow-Origin" not in reply
    asking = origin | {"Access-Control-Request-Method": "POST"}
    preflight = client.options("/api/v1/runs/", headers=asking)
    assert preflight["Access-Control-Allow-Methods"] == "GET"
    assert "authorization" not in preflight["Access-Control-Allow-Headers"]


def test_the_first_caveat_travels_with_a_figure(client, maintainer, tmp_path):
    version = factories.benchmark(tmp_path, toml='caveats = ["Chosen to be hard.", "Another."]')
    cite = f"/cite/{overall(factories.graded_run(version, maintainer)).id}/"
    for url in ("/b/demo/", cite):
        assert meta(text(client, url), "og:description").endswith(". Chosen to be hard.")
    assert "Chosen to be hard.</blockquote>" in text(client, cite)
    assert "Chosen to be hard." in text(client, "/b/demo/embed/")


def test_tasks_that_scored_zero_are_named_wherever_a_row_goes(client, run):
    Entry.objects.update(missing_results=3)
    cite = f"/cite/{overall(run).id}/"
    exports = [f"/b/demo/export.{extension}" for extension in ("csv", "md", "eee.json")]
    for url in ("/b/demo/", "/b/demo/embed/", "/feed.atom", *exports):
        assert "3 missing tasks scored zero" in text(client, url), url
    page = text(client, cite)
    assert "3 missing tasks scored zero" in meta(page, "og:description")
    assert "3 missing tasks scored zero" in re.search(r'id="bibtex">.*?</pre>', page, re.S)[0]
    assert page.index("Before you quote it") < page.index("In words")


def test_the_csv_keeps_its_released_columns_and_adds_ones_that_name_themselves(client, run):
    (row,) = csv.DictReader(io.StringIO(text(client, "/b/demo/export.csv")))
    assert ",".join(row).startswith(
        "rank,rank_low,rank_high,model,harness,harness_version,settings,full_pass,full_pass_low,"
        "full_pass_high,strict,strict_low,strict_high,graded,tasks_passed,tasks,runs,"
        "unpublished_runs,submitter,missing_results,errored_results,benchmark,version,track,"
        "provenance,grader,citation,id,cite_url,"
    )
    assert row["full_task_completion_percent"] == "33.33"
    assert row["full_task_completion_95_interval"] == "6.1 to 79.2"
    assert row["criterion_coverage_percent"] == "50.0"
    assert row["cost_per_task_usd"] == "not reported"
    assert row["caveats"] == ""


def test_every_eval_evers_archive_files_each_record_under_its_model(client, version, maintainer):
    entry = overall(factories.graded_run(version, maintainer, model="claude-example"))
    archive = zipfile.ZipFile(io.BytesIO(client.get("/b/demo/export.eee.zip").content))
    [name] = archive.namelist()
    assert name == f"data/demo/anthropic/claude-example/{entry.id}.json"
    assert json.loads(archive.read(name))["model_info"]["developer"] == "anthropic"


def test_an_embed_says_what_it_is_ranked_by(client, run):
    assert "Ranked by criterion coverage." in text(client, "/b/demo/embed/?sort=strict")


def test_a_subset_of_a_benchmark_says_so_wherever_a_score_goes(client, run, version):
    version.subset_of = 500
    version.save(update_fields=["subset_of"])
    for url in ("/b/demo/", "/boards/", *SURFACES):
        content = text(client, url.format(overall(run)))
        expected = '"subset_of": 500' if url.endswith("export.json") else "3 of the 500 tasks"
        assert expected in content, url
