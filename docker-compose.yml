# Put POSTGRES_PASSWORD and LADDERNAS_TOKEN in .env (see docs/deployment.md), then:
#   docker compose up -d --build                                       a process for each GPU
#   docker compose --profile cpu up -d --build --scale worker=0        without a GPU
name: laddernas

x-laddernas: &laddernas
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &environment
    LADDERNAS_DATABASE_URL: postgresql://laddernas@postgres/laddernas
    LADDERNAS_BROKER_URL: redis://redis:6379/0
    # Beside the URL, so that the password may hold any character.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  volumes:
    - files:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-check: &check
  interval: 15s
  timeout: 10s
  retries: 5
  start_period: 60s

x-loop: &loop
  <<: *laddernas
  healthcheck:
    <<: *check
    test: [CMD, laddernas, check]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    stop_grace_period: 60s # for its last checkpoint
    environment:
      POSTGRES_USER: laddernas
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *check
      # By TCP: the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, laddernas]

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it holds only wake-ups
    healthcheck:
      <<: *check
      test: [CMD, redis-cli, ping]

  migrate:
    <<: *laddernas
    command: [laddernas, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *laddernas
    command: [laddernas, serve, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *environment
      LADDERNAS_TOKEN: ${LADDERNAS_TOKEN:?Set LADDERNAS_TOKEN in .env}
    ports:
      - ${LADDERNAS_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *check
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready')"]

  coordinator:
    <<: *loop
    command: [laddernas, coordinator]

  worker:
    <<: *loop
    command: [laddernas, worker]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]

  worker-cpu:
    <<: *loop
    command: [laddernas, worker]
    profiles: [cpu]

volumes:
  database:
  files:
