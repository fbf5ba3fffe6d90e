# Put POSTGRES_PASSWORD and your tokens in .env, then:
#   docker compose up --detach --scale worker=2
name: insightgap

x-bot: &bot
  build: .
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://insightgap@postgres/insightgap
    # Apart from the address, where some of its characters would need escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    INSIGHTGAP_HOME: /data
    INSIGHTGAP_LISTEN: 0.0.0.0:8080
  volumes:
    - data:/data
  depends_on:
    postgres:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 45s # Running jobs get 20 seconds, and their posts 5 more.

services:
  postgres:
    image: pgvector/pgvector:pg18
    # 75 for the server and 55 for each worker: enough for seven workers at full load.
    command: [postgres, -c, max_connections=500]
    environment:
      POSTGRES_USER: insightgap
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    shm_size: 256mb
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=insightgap]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  server:
    <<: *bot
    command: [serve]
    ports:
      - 127.0.0.1:8080:8080

  worker:
    <<: *bot
    command: [worker]
    healthcheck:
      disable: true # It has no port. The server's /metrics counts the live ones.

volumes:
  data:
  postgres:
