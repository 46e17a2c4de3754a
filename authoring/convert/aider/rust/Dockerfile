FROM docker.io/library/rust:1.95-slim-bookworm
ENV CARGO_NET_OFFLINE=true CARGO_TARGET_DIR=/tmp/target CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
# The crates that the exercises and their references name.
RUN export CARGO_NET_OFFLINE=false \
 && cargo new --lib --vcs none /tmp/crates && cd /tmp/crates \
 && cargo add anyhow@1 counter@0.5 itertools@0.5 num-bigint@0.4 num-traits@0.2 permutohedron@0.2 \
      rand@0.8 regex@0.2 thiserror@1 time@0.3 \
 && cargo add --rename old_rand rand@0.3 \
 && cargo fetch \
 && rm -r /tmp/crates
