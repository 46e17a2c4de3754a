FROM docker.io/library/golang:1.26-bookworm
ENV GOCACHE=/opt/go-cache GOPROXY=off CGO_ENABLED=0
# One empty test leaves the common packages compiled and vetted in the cache.
RUN apt-get update \
 && apt-get install -y --no-install-recommends gotestsum \
 && rm -rf /var/lib/apt/lists/* \
 && mkdir /tmp/warm && cd /tmp/warm && go mod init warm \
 && { echo 'package warm'; \
      printf 'import _ "%s"\n' testing crypto/rand encoding/json log math/big math/rand regexp; \
    } > warm_test.go \
 && go test ./... \
 && rm -r /tmp/warm
