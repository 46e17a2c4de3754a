FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends python3 python-is-python3 python3-pytest \
 && rm -rf /var/lib/apt/lists/* \
 && python3 -m compileall -q /usr/lib/python3.11
