ARG BASE=debian:bookworm-slim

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
        bubblewrap ca-certificates chromium-headless-shell ffmpeg fonts-liberation nodejs npm python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 fullpass \
    && install -d -o fullpass -m 700 /data
COPY --from=build /opt/fullpass /opt/fullpass
ENV PATH=/opt/fullpass/bin:$PATH FULLPASS_DATA=/data
USER fullpass
VOLUME /data
EXPOSE 8000
CMD ["fullpass", "serve", "--host", "0.0.0.0"]
