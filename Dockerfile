FROM rust:1.96-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package jobdeck-server

FROM debian:bookworm-slim
# tini reaps what a job's command leaves behind. curl is for the health check.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data jobdeck
COPY --from=build /src/target/release/jobdeck /usr/local/bin/jobdeck
COPY scripts/healthcheck /usr/local/bin/jobdeck-healthcheck
USER 10001
WORKDIR /data
# Handlers belong elsewhere, since a volume hides whatever a later image puts here: see docs/operating.md.
VOLUME /data
EXPOSE 3000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s CMD ["jobdeck-healthcheck"]
ENTRYPOINT ["tini", "--", "jobdeck"]
# This refuses to start until the store has a user, so first run the image with `user add NAME`: see docs/operating.md.
CMD ["serve", "--listen", "0.0.0.0:3000"]
