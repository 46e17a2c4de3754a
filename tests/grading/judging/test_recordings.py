"""What a judge hears of real recordings, through the real SDK's transcription call."""

import re
from functools import partial

import pytest

from fullpass_formats.benchmarks.tasks import Task
from grading.faults import JudgeMisconfigured, JudgeUnavailable, PlatformFault, RequestRefused
from grading.judging.attachments import ffmpeg
from grading.judging.attachments.recordings import lacking_transcripts, transcribe_once
from grading.judging.attachments.showing import prepare_attachments
from grading.llm.messages import Image
from grading.options import GradingOptions
from tests.recordings import record
from tests.scripted_model import KEY, SPEECH, bad_request, scripted_model


@pytest.fixture
def task(tmp_path):
    return Task("t", tmp_path / "t", "Do as I say.", ("It is done.",))


@pytest.fixture
def folder(task):
    (folder := task.starting_app / "_attachments").mkdir(parents=True)
    return folder


@pytest.fixture
def server():
    with scripted_model(None) as server:
        yield server


@pytest.fixture
def transcribe(server, tmp_path):
    return partial(transcribe_once, transcriber=server.endpoint(), folder=str(tmp_path / "cache"))


def text_of(prepared):
    return "\n".join(part for part in prepared.parts if isinstance(part, str))


def test_with_no_transcript_the_judge_gets_the_length_and_the_task_is_unheard(task, folder):
    record(folder / "brief.WAV", seconds=3)
    prepared = prepare_attachments(task, True)
    assert text_of(prepared) == "Audio _attachments/brief.WAV, 3.0 seconds long."
    assert prepared.unheard == ["_attachments/brief.WAV"]


@pytest.mark.parametrize(
    "place",
    [
        "transcripts/_attachments/brief.wav.txt",
        "project/_attachments/brief.wav.txt",
        "project/_attachments/brief.vtt",
    ],
)
def test_the_benchmarks_own_transcript_comes_first(task, folder, server, transcribe, place):
    record(folder / "brief.wav")
    (task.folder / place).parent.mkdir(parents=True, exist_ok=True)
    (task.folder / place).write_text("Mets le titre en violet, s'il te plaît.", encoding="utf-16")
    prepared = prepare_attachments(task, True, transcribe)
    assert text_of(prepared).count("s'il te plaît") == 1
    assert prepared.unheard == []
    assert server.recordings == []


@pytest.mark.parametrize(
    ("name", "making", "frames"),
    [
        ("brief.m4a", {}, 0),
        ("brief.mp4", {"pictures": True}, 4),
        # As a browser records a voice note: a video's ending, no pictures and no stated duration.
        ("brief.webm", {"options": ["-live", "1"]}, 0),
    ],
)
def test_a_recording_is_transcribed_once(task, folder, server, transcribe, name, making, frames):
    record(folder / name, **making)
    prepare_attachments(task, False, transcribe)
    prepared = prepare_attachments(task, True, transcribe)
    assert re.search(rf"{name}, 2\.\d seconds long. Its transcript:\n{SPEECH}", text_of(prepared))
    assert sum(isinstance(part, Image) for part in prepared.parts) == frames
    assert prepared.unheard == []
    assert len(server.recordings) == 1


def test_a_transcript_in_a_legacy_code_page_is_not_guessed_at(task, folder):
    record(folder / "brief.wav")
    (folder / "brief.txt").write_text("S'il te plaît.", encoding="cp1252")
    prepared = prepare_attachments(task, True)
    assert prepared.unheard == ["_attachments/brief.wav"]
    assert "not in UTF-8" in prepared.not_shown[0]


def test_a_long_recording_goes_in_pieces(task, folder, server, transcribe, monkeypatch):
    monkeypatch.setattr(ffmpeg, "_PIECE_SECONDS", 1)
    record(folder / "brief.wav", seconds=2.5)
    server.hear = lambda _: f"Piece {len(server.recordings)}."
    assert "Piece 1.\nPiece 2.\nPiece 3." in text_of(prepare_attachments(task, True, transcribe))


def test_a_video_without_sound_is_not_unheard(task, folder):
    record(folder / "clip.mp4", sound=False, pictures=True)
    assert prepare_attachments(task, True).unheard == []
    assert lacking_transcripts(task) == []


def test_a_damaged_recording_is_unheard_and_stops_nothing(task, folder, transcribe):
    (folder / "brief.mp3").write_bytes(b"damaged")
    assert prepare_attachments(task, True, transcribe).unheard == ["_attachments/brief.mp3"]


@pytest.mark.parametrize(
    ("status", "fault"), [(401, JudgeMisconfigured), (503, JudgeUnavailable), (400, RequestRefused)]
)
def test_a_transcribers_failure_is_ours(task, folder, server, transcribe, status, fault):
    record(folder / "brief.wav")
    server.hear = lambda _: bad_request(f"No. {KEY}", status)
    with pytest.raises(fault, match="transcriber") as raised:
        prepare_attachments(task, True, transcribe)
    assert KEY not in raised.value.detail


def test_a_transcriber_without_ffmpeg_is_our_fault(task, folder, transcribe, monkeypatch):
    record(folder / "brief.wav")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(JudgeMisconfigured, match="ffmpeg"):
        prepare_attachments(task, True, transcribe)


def test_a_machine_too_busy_for_ffmpeg_is_our_fault(task, folder, monkeypatch):
    record(folder / "brief.wav")
    monkeypatch.setattr(ffmpeg, "_SECONDS", 0)
    with pytest.raises(PlatformFault, match="could not finish"):
        prepare_attachments(task, True)


@pytest.mark.parametrize(
    ("url", "key"), [("", "usual"), ("http://127.0.0.1:1", "judge"), ("http://127.0.0.1:2", None)]
)
def test_a_key_goes_only_to_the_address_that_it_is_for(url, key):
    environment = {
        "FULLPASS_NPM_REGISTRY": "http://127.0.0.1:9",
        "FULLPASS_JUDGE_MODEL": "openai:example",
        "FULLPASS_JUDGE_URL": "http://127.0.0.1:1",
        "FULLPASS_JUDGE_KEY": "judge",
        "OPENAI_API_KEY": "usual",
        "FULLPASS_TRANSCRIBER_MODEL": "openai:whisper-1",
        "FULLPASS_TRANSCRIBER_URL": url,
    }
    transcriber = GradingOptions.from_environment(environment).judging.transcriber
    assert transcriber.name == "whisper-1"
    assert transcriber.key == key
