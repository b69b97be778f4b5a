# The client image of the Kubernetes tests. e2e/images builds it.

ARG RUN_IMAGE=debian:trixie-slim
ARG BINARIES

FROM ${BINARIES} AS binaries

FROM ${RUN_IMAGE} AS load
COPY --from=binaries /out/klamm-load /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["klamm-load"]
