FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 8470 cairn \
    && install -d -o cairn -m 700 /data
COPY --from=build /usr/local/bin/cairn /usr/local/bin/cairn
RUN cairn init /config && chown -R cairn /config
USER cairn
ENV CAIRN_CONFIG=/config/cairn.toml CAIRN_DATA=/data
VOLUME ["/config", "/data"]
EXPOSE 8470
ENTRYPOINT ["cairn"]
CMD ["serve", "--listen", "0.0.0.0:8470"]
