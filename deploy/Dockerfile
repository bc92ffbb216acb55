# Both images. `make images` builds the static binaries and passes their folder as the context.

# The base adds the public CA roots, which exporting traces over TLS needs. It has no shell.
FROM gcr.io/distroless/static-debian12:nonroot AS base
ARG VERSION
LABEL org.opencontainers.image.licenses=Apache-2.0 org.opencontainers.image.version=$VERSION
COPY LICENSE /LICENSE
# By number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532

FROM base AS berth
COPY berth /usr/local/bin/berth
ENTRYPOINT ["/usr/local/bin/berth"]

FROM base AS berth-scheduler
COPY berth-scheduler /usr/local/bin/berth-scheduler
ENTRYPOINT ["/usr/local/bin/berth-scheduler"]
