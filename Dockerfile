# Debian 13 with a current Node. Debian's own is too old for current frameworks.
ARG BASE=docker.io/library/node:24-trixie-slim
# It installs the versions of Python that test suites name. Debian does not package it.
ARG MICROMAMBA=docker.io/mambaorg/micromamba:2

FROM ${MICROMAMBA} AS micromamba

FROM ${BASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv
RUN python3 -m venv /opt/fullpass
WORKDIR /source
COPY requirements.txt .
RUN /opt/fullpass/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
RUN /opt/fullpass/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates chromium-headless-shell ffmpeg fonts-liberation \
        fonts-noto-cjk fonts-noto-color-emoji g++ git make passwd patch python3 tini \
    && rm -rf /var/lib/apt/lists/* \
    && /usr/sbin/userdel --remove node \
    && /usr/sbin/useradd --create-home --uid 1000 fullpass \
    && install -d -o fullpass -m 700 /data
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
COPY --from=build /opt/fullpass /opt/fullpass
ENV PATH=/opt/fullpass/bin:/usr/local/bin:/usr/bin:/bin FULLPASS_DATA=/data
USER 1000
VOLUME /data
EXPOSE 8000
# tini reaps the processes that a killed browser leaves behind.
ENTRYPOINT ["tini", "--", "fullpass"]
CMD ["serve", "--host", "0.0.0.0"]
