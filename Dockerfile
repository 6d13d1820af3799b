ARG BUILD_IMAGE=rust:1.100-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY benches benches
COPY src src
# Static, because the same program is the shim inside sandboxes of any image.
ARG PROFILE=image
RUN --mount=type=cache,id=coppice-target,target=/src/target \
    LIBZ_SYS_STATIC=1 cargo rustc --locked --profile "$PROFILE" --bin coppice \
    -- -C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs \
    && cp "target/$PROFILE/coppice" /coppice

FROM scratch AS binary
COPY --from=build /coppice /coppice

FROM ${RUNTIME_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --home-dir /tmp --no-create-home coppice
COPY --from=build /coppice /usr/local/bin/coppice
USER 65532:65532
# tini reaps the helpers that outlive a git process that was stopped.
ENTRYPOINT ["tini", "--", "coppice"]
