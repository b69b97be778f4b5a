# docker build --target broker -t localhost/klamm-broker:dev .
# docker build --target operator -t localhost/klamm-operator:dev .
#
# Works with BuildKit and with the legacy builder.

ARG BUILD_IMAGE=rust:1.95-slim-trixie
ARG RUN_IMAGE=debian:trixie-slim
# The stage or image that holds /out/klamm and /out/klamm-operator.
ARG BINARIES=source

# The legacy builder runs every stage above the target, needed or not. ONBUILD
# defers these steps, so they are skipped when BINARIES names something else.
FROM ${BUILD_IMAGE} AS source
ONBUILD WORKDIR /src
ONBUILD COPY . .
ONBUILD RUN cargo build --release --locked -p klamm-cli -p klamm-operator \
    && install -D -t /out target/release/klamm target/release/klamm-operator \
    && rm -rf target

FROM ${BINARIES} AS binaries

FROM ${RUN_IMAGE} AS broker
LABEL org.opencontainers.image.title="Klamm broker" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=binaries /out/klamm /usr/local/bin/
USER 10001:10001
EXPOSE 9092
ENTRYPOINT ["klamm"]

FROM ${RUN_IMAGE} AS operator
LABEL org.opencontainers.image.title="Klamm operator" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=binaries /out/klamm-operator /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["klamm-operator"]
