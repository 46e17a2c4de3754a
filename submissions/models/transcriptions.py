"""What a transcriber heard in a benchmark's recordings."""

from django.db import models


class Transcription(models.Model):
    # The SHA-256 of the audio or video file, so a new version keeps those that did not change.
    recording = models.CharField(max_length=64)
    transcriber = models.CharField(max_length=200)
    text = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint("recording", "transcriber", name="one_transcription")
        ]

    def __str__(self) -> str:
        return f"{self.recording[:12]} by {self.transcriber}"
