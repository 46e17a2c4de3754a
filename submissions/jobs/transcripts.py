"""Transcribe each attached recording once for the whole site, so that every run is heard alike."""

from contextlib import suppress

from fullpass_formats.benchmarks.tasks import Task
from grading.judging.attachments.ffmpeg import Undecodable
from grading.judging.attachments.recordings import (
    Recording,
    lacking_transcripts,
    transcribe_once,
    transcript_path,
)
from grading.llm.endpoint import Endpoint
from grading.settings.judge import JudgeOptions
from leaderboard.connections import release_connection
from submissions.jobs.leases import await_database
from submissions.models import Transcription


def add_transcripts(task: Task, judging: JudgeOptions | None) -> None:
    """Write them into a worker's copy of the task's folder, as if the benchmark had had them."""
    if not judging or not judging.transcriber or len(task.checked) == len(task.criteria):
        return
    for recording in lacking_transcripts(task):
        # The grade lists a damaged recording among what the judge could not be shown.
        with suppress(Undecodable):
            text = _transcript(recording, judging.transcriber, judging.transcript_cache)
            (file := transcript_path(task, recording.name)).parent.mkdir(
                parents=True, exist_ok=True
            )
            file.write_text(text, encoding="utf-8")


def _transcript(recording: Recording, transcriber: Endpoint, cache: str) -> str:
    key = {"recording": recording.digest, "transcriber": transcriber.name[:200]}
    if kept := Transcription.objects.filter(**key).first():
        return kept.text
    release_connection()
    text = transcribe_once(recording, transcriber, cache)
    await_database()
    # If two machines made one at the same time, both use the first that was stored.
    return Transcription.objects.get_or_create(**key, defaults={"text": text})[0].text
