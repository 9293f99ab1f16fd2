FROM rust:1.95-slim-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock .env.example ./
COPY src src
COPY agents agents
COPY languages languages
COPY migrations migrations
COPY scenarios scenarios
COPY web web
# Not built, but the manifest declares it.
COPY bench/relay.rs bench/
RUN --mount=type=cache,sharing=locked,target=/usr/local/cargo/registry \
    --mount=type=cache,sharing=locked,target=/build/target \
    cargo build --release --locked --bin concierge \
    && cp target/release/concierge /concierge

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 concierge \
    && useradd --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin concierge \
    && install -d -o 10001 -g 10001 /data
COPY --from=build /concierge /usr/local/bin/concierge

# XDG_DATA_HOME places the default SQLite file. Setting DATABASE_URL here
# would keep conversations out of AgentBase Memory.
ENV HOST=0.0.0.0 PORT=8080 XDG_DATA_HOME=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["concierge", "health"]
ENTRYPOINT ["concierge"]
CMD ["serve"]
