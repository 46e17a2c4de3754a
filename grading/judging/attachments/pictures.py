"""Images and video frames, in a size and format that models take."""

import io
import shutil
import subprocess
from pathlib import Path
from typing import IO

from grading.llm.messages import Image

# Providers scale anything larger down themselves.
MAX_SIDE = 1568
_MAX_PNG_BYTES = 2**20
_FFMPEG_SECONDS = 30


class NoFfmpeg(Exception):
    """ffmpeg or ffprobe is not on PATH."""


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
    if not (shutil.which("ffmpeg") and shutil.which("ffprobe")):
        raise NoFfmpeg
    # A playlist posing as a video could otherwise name other files, or the network.
    source = [
        *("-protocol_whitelist", "file", "-format_whitelist", "avi,matroska,mov,mpeg,ogg"),
        *("-i", f"file:{file}"),
    ]
    # Screen recordings often state no duration, so the times come from the frames themselves.
    listing = ["-select_streams", "v:0", "-show_entries", "packet=dts_time,pts_time"]
    listed = _run("ffprobe", *source, *listing, "-of", "default=nw=1:nk=1").split()
    times = [float(time) for time in listed if time != b"N/A"]
    length = max(times) - min(times)
    frames = []
    for seconds in sorted({length * index / count for index in range(count)}):
        output = ["-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"]
        png = _run("ffmpeg", "-ss", f"{seconds:.3f}", *source, *output)
        frames.append((seconds, still(io.BytesIO(png))[0]))
    return frames


def _run(program: str, *arguments: str) -> bytes:
    return subprocess.run(
        [program, "-v", "error", *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
        timeout=_FFMPEG_SECONDS,
    ).stdout
