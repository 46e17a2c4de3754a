"""Real audio and video files, made with ffmpeg."""

import subprocess


def record(file, seconds=2, sound=True, pictures=False, options=()):
    sources = [f"sine=duration={seconds}:sample_rate=8000"] * sound
    sources += [f"testsrc=duration={seconds}:size=64x48:rate=5"] * pictures
    inputs = [word for source in sources for word in ("-f", "lavfi", "-i", source)]
    file.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ffmpeg", "-v", "error", *inputs, *options, file], check=True)
    return file
