# One machine. See docs/deployment.md. Settings go in a file named .env, beside this one.

x-fullpass: &fullpass
  build: .
  image: localhost/fullpass-site
  restart: unless-stopped
  env_file: .env
  environment: &services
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
      # Podman 4.3 splits the arguments of a list at their spaces.
      test: python3 -c "import urllib.request as r; r.urlopen('http://localhost:8000/healthz')"
      start_period: 60s

  worker: &worker
    <<: *fullpass
    command: worker
    # bubblewrap makes user namespaces and mounts a fresh /proc, which Docker forbids by default.
    # It needs no capability. Podman calls the last option unmask=ALL.
    security_opt: [seccomp=unconfined, apparmor=unconfined, "${UNMASK:-systempaths=unconfined}"]
    healthcheck:
      test: [CMD, fullpass, doctor]
      interval: 5m
      timeout: 2m

  # Grades tasks that have an image, with `COMPOSE_PROFILES=containers` in .env. Whoever holds an
  # engine's socket can do all that its owner can, so use that of a rootless engine of its own.
  # For an engine on another machine, set DOCKER_HOST in .env instead, and `worker` grades them.
  container-worker:
    <<: *worker
    profiles: [containers]
    command: worker --queue containers
    environment:
      <<: *services
      DOCKER_HOST: unix:///run/engine.sock
    volumes:
      - data:/data
      - ${ENGINE_SOCKET:-/var/run/docker.sock}:/run/engine.sock
    # The number of a group that may open the socket.
    group_add: ["${ENGINE_GROUP:-1000}"]

  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fullpass
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=fullpass]
      interval: 5s

  redis:
    image: docker.io/library/redis:7
    restart: unless-stopped
    # It holds nothing that cannot be made again. Only cache entries expire, so only they are evicted.
    # Its port is not published, and in protected mode it would refuse the other services.
    command: [redis-server, --protected-mode, "no", --save, "", --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
