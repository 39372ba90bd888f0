# Jobdeck beside RethinkDB, at http://127.0.0.1:3000. The server starts only once there is a user:
#
#   docker compose run --rm jobdeck user add admin
#   docker compose up --detach

services:
  jobdeck:
    build: .
    environment:
      JOBDECK_STORE: rethinkdb://rethinkdb/Jobs
    ports:
      - "127.0.0.1:3000:3000"
    volumes:
      - jobdeck:/data
    depends_on:
      rethinkdb:
        condition: service_healthy
    # The default shutdown_grace, and 15 s to pass unfinished jobs back.
    stop_grace_period: 75s
    restart: unless-stopped

  # It has no password, so it publishes no port.
  rethinkdb:
    image: rethinkdb:2.4.4-bookworm-slim
    command: [rethinkdb, --bind, all, --no-http-admin]
    volumes:
      - rethinkdb:/data
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/28015"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  jobdeck:
  rethinkdb:
