import pytest

from grading.problems import InvalidInput
from leaderboard.names import Tags, public_models, resolve
from tests.factories import graded_run


def models(*spellings):
    return {resolve(Tags(spelling, "h"))[0] for spelling in spellings}


def test_spellings_of_one_name_are_one_model(db):
    [model] = models("GPT-6 Astra", "gpt-6-astra", "openai/gpt-6-astra", " gpt_6  astra ")
    assert (model.name, model.slug) == ("GPT-6 Astra", "gpt-6-astra")


@pytest.mark.parametrize(
    "pair", [("gpt-5.2", "gpt-52"), ("command-r", "command-r+"), ("通义", "千问")]
)
def test_different_names_stay_apart(db, pair):
    assert len(models(*pair)) == 2


@pytest.mark.parametrize("name", ["", "---", "a" * 101, "a\0b", "a\u202eb"])
def test_a_name_that_cannot_be_shown_is_refused(db, name):
    with pytest.raises(InvalidInput, match="harness: "):
        resolve(Tags("m", name))


def test_a_private_runs_model_is_not_suggested(version, maintainer):
    graded_run(version, maintainer, model="announced")
    graded_run(version, maintainer, model="unannounced", publish=False)
    assert [model.name for model in public_models()] == ["announced"]


def test_a_first_submitters_prefix_is_not_shown_on_other_peoples_rows(db):
    assert [model.name for model in models("secret-lab/GPT-7", "gpt-7")] == ["GPT-7"]
