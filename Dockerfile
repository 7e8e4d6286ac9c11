# One image with every program that runs in a cluster. `make image` builds it without a Docker engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build GOARCH=$TARGETARCH e2e/release/root.sh /out

FROM scratch
ARG VERSION
LABEL org.opencontainers.image.title=Plinth org.opencontainers.image.version=$VERSION org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/ /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["plinth"]
