# `cellkeep serve`, for sessions in other containers or Pods. Build it from the root of the sources:
#   docker build --file images/server.Dockerfile --tag cellkeep-server .
ARG BASE=debian:13-slim

FROM ${BASE} AS build
RUN apt-get update && apt-get install --yes --no-install-recommends \
    gcc libc6-dev meson pkgconf python3-pip libarchive-dev libcurl4-openssl-dev libedit-dev \
    libjansson-dev libmicrohttpd-dev libsodium-dev libssl-dev libunistring-dev libyaml-dev \
    libzmq3-dev libzstd-dev node-prismjs
COPY . /sources
RUN meson setup -Dtests=false /build /sources && ninja -C /build cellkeep && strip /build/cellkeep

FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends \
    ca-certificates curl kubectl libarchive13t64 libcurl4t64 libedit2 libjansson4 \
    libmd4c-html0 libmicrohttpd12t64 libsodium23 libunistring5 libyaml-0-2 libzmq5 libzstd1 tini \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 1000 --mode 700 /data
COPY --from=build /build/cellkeep /usr/local/bin/
USER 1000
ENV HOME=/tmp
WORKDIR /data
EXPOSE 8765
HEALTHCHECK --interval=10s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8765/healthz"]
ENTRYPOINT ["tini", "--", "cellkeep", "serve", "--listen=0.0.0.0:8765"]
