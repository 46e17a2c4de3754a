import pytest

from fullpass.startup.bundled import load_paper
from fullpass_formats.problems import InvalidInput
from leaderboard.models import Harness, LanguageModel
from leaderboard.names.aliases import Tags, resolve
from leaderboard.names.merging import merge
from tests.factories import graded_run


def rows(client):
    reply = client.get("/api/v1/benchmarks/demo/leaderboard/").json()
    return [(row["model"]["name"], row["harness"]["name"], row["runs"]) for row in reply["results"]]


@pytest.mark.parametrize(("kind", "table"), [("model", LanguageModel), ("harness", Harness)])
def test_a_merge_joins_the_rows_and_the_spellings(version, maintainer, client_of, kind, table):
    keeper, tags = client_of(maintainer), {"model": "Same", "harness": "Same"}
    graded_run(version, maintainer, **tags)
    graded_run(version, maintainer, **tags | {kind: "Twin"})
    assert len(rows(keeper)) == 2
    source, target = (table.objects.get(name=name).id for name in ("Twin", "Same"))
    page = keeper.post(
        "/maintain/names/", {"kind": kind, "source": source, "target": target}, follow=True
    )
    assert "Twin" not in page.text
    assert rows(keeper) == [("Same", "Same", 2)]
    assert resolve(Tags(**tags | {kind: "twin"})) == resolve(Tags(**tags))


@pytest.mark.parametrize(("kind", "table"), [("model", LanguageModel), ("harness", Harness)])
@pytest.mark.parametrize("published", [True, False])
def test_no_merge_shows_a_private_name_to_others(
    version, maintainer, submitter, client_of, kind, table, published
):
    run = graded_run(version, maintainer, publish=published, **{kind: "Known"})
    graded_run(version, submitter, publish=False, **{kind: "Unannounced"})
    source, target = (table.objects.get(name=name).id for name in ("Known", "Unannounced"))
    form, keeper = {"kind": kind, "source": source, "target": target}, client_of(maintainer)
    assert "No public run is named" in keeper.post("/maintain/names/", form, follow=True).text
    assert "Unannounced" not in keeper.get(run.get_absolute_url()).text


def test_a_rename_shows_at_once_and_cannot_take_another_name(version, maintainer, client_of):
    keeper = client_of(maintainer)
    model = graded_run(version, maintainer).model
    graded_run(version, maintainer, model="Taken", publish=False)
    assert rows(keeper)[0][0] == "Model A"
    for name in ("Model Alpha", "taken"):
        keeper.post("/maintain/names/", {"kind": "model", "source": model.id, "name": name})
    assert rows(keeper)[0][0] == "Model Alpha"


def test_two_models_that_a_paper_tells_apart_are_not_averaged(maintainer):
    load_paper()
    source, target = LanguageModel.objects.all()[:2]
    with pytest.raises(InvalidInput, match="Withdraw one"):
        merge(source, target, maintainer)
    assert source.runs.count() == 1
