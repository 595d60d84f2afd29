# The runtime base needs a glibc no older than the builder's, and libgcc.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-trixie
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian13:nonroot

FROM ${BUILD_IMAGE} AS build
# `dev` builds much sooner than `release`.
ARG BUILD_PROFILE=release
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo install --locked --path . --profile "$BUILD_PROFILE" --bin valkey-tls-operator --root /out

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title=valkey-tls-operator org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/bin/valkey-tls-operator /usr/local/bin/valkey-tls-operator
COPY LICENSE /licenses/LICENSE
# A number, since kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/valkey-tls-operator"]
