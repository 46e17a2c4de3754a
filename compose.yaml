# One machine. See docs/deployment.md. Settings go in a file named .env, beside this one.

x-fullpass: &fullpass
  build: .
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://fullpass:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}@postgres/fullpass
    REDIS_URL: redis://redis
  volumes: [data:/data]
  cap_drop: [ALL]
  stop_grace_period: 30s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  web:
    <<: *fullpass
    command: web --host 0.0.0.0
    # For a proxy on this machine, which adds TLS.
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://localhost:8000/healthz')"]
      start_period: 60s

  worker:
    <<: *fullpass
    command: worker
    # bubblewrap makes user namespaces and mounts a fresh /proc, which Docker forbids by default.
    # It needs no capability.
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    healthcheck:
      test: [CMD, fullpass, doctor]
      interval: 5m
      timeout: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fullpass
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fullpass]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # It holds nothing that cannot be made again. Only cache entries expire, so only they are evicted.
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
