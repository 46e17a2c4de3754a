"""Run ffmpeg and ffprobe on attachments, to get pictures in a size and format that models take."""

import io
import json
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from grading.faults import PlatformFault
from grading.llm.messages import Image

_SECONDS = 120
_FORMATS = "aac,aiff,amr,asf,avi,caf,flac,matroska,mov,mp3,mpeg,ogg,wav"
# As 16 kHz WAV this is 9.6 MB, and OpenAI takes 25. Its newer models also end a transcript at
# about 2,000 tokens.
_PIECE_SECONDS = 300


class NoFfmpeg(Exception):
    """ffmpeg or ffprobe is not on PATH."""


class Undecodable(Exception):
    """The file is damaged, or is not a recording."""


@dataclass(frozen=True)
class Streams:
    seconds: float
    has_sound: bool
    has_pictures: bool


def streams_of(file: Path) -> Streams:
    entries = "format=duration:stream=codec_type:stream_disposition=attached_pic"
    found = json.loads(run("ffprobe", file, "-show_entries", entries, "-of", "json"))
    # An album's cover is stored as a video stream.
    streams = [s for s in found["streams"] if not s.get("disposition", {}).get("attached_pic")]
    kinds = {stream.get("codec_type") for stream in streams}
    stated = found["format"].get("duration")
    seconds = (
        float(stated) if stated else length_by_packets(file, "v:0" if "video" in kinds else "a:0")
    )
    return Streams(seconds, "audio" in kinds, "video" in kinds)


def length_by_packets(file: Path, stream: str) -> float:
    """What a browser records states no duration."""
    listing = ["-select_streams", stream, "-show_entries", "packet=dts_time,pts_time"]
    listed = run("ffprobe", file, *listing, "-of", "default=nw=1:nk=1").split()
    if not (times := [float(time) for time in listed if time != b"N/A"]):
        raise Undecodable
    return max(times) - min(times)


@contextmanager
def sound_in_pieces(file: Path, seconds: int) -> Iterator[list[Path]]:
    """The first `seconds` of sound as WAV files, which every transcription server takes."""
    with TemporaryDirectory(prefix="fullpass-sound-") as folder:
        form = ["-t", str(seconds), "-vn", "-ac", "1", "-ar", "16000"]
        split = ["-f", "segment", "-segment_time", str(_PIECE_SECONDS)]
        run("ffmpeg", file, *form, *split, f"{folder}/%03d.wav")
        # OpenAI refuses one under a tenth of a second.
        yield [piece for piece in sorted(Path(folder).iterdir()) if piece.stat().st_size > 4000]


def run(program: str, file: Path, *arguments: str, start: float = 0) -> bytes:
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise NoFfmpeg
    # A playlist posing as a recording could otherwise name other files, or the network.
    source = ["-protocol_whitelist", "file", "-format_whitelist", _FORMATS, "-i", f"file:{file}"]
    seek = ["-ss", f"{start:.3f}"] if start else []
    try:
        return subprocess.run(
            [program, "-v", "error", *seek, *source, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        pass
    except subprocess.CalledProcessError as error:
        if error.returncode != -signal.SIGKILL and b"No space left" not in error.stderr:
            raise Undecodable from None
    # A busy or full machine must not leave one run's judge with less than another's.
    raise PlatformFault(f"{program} could not finish reading one of the task's attachments.")


# Providers scale anything larger down themselves.
MAX_SIDE = 1568
_MAX_PNG_BYTES = 2**20


def still(source: Path | IO[bytes]) -> tuple[Image, bool]:
    """The first frame, and whether there are more."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    with Pillow.open(source) as original:
        animated = bool(getattr(original, "is_animated", False))
        picture = ImageOps.exif_transpose(original).convert("RGBA")
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    # Grey keeps both white and black logos visible where the background was transparent.
    picture = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "silver"), picture)
    picture = picture.convert("RGB")
    png = io.BytesIO()
    picture.save(png, "PNG")
    if png.tell() <= _MAX_PNG_BYTES:
        return Image(png.getvalue()), animated
    jpeg = io.BytesIO()
    picture.save(jpeg, "JPEG", quality=85)
    return Image(jpeg.getvalue(), "image/jpeg"), animated


def video_frames(file: Path, count: int) -> list[tuple[float, Image]]:
    """Frames spread evenly over the video, each with its time in seconds."""
    length = length_by_packets(file, "v:0")
    frames = []
    for seconds in sorted({length * index / count for index in range(count)}):
        output = ["-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"]
        png = run("ffmpeg", file, *output, start=seconds)
        frames.append((seconds, still(io.BytesIO(png))[0]))
    return frames
