# The load client of the demo and the end-to-end suite. Its build context is e2e/.
ARG BUILD_IMAGE=docker.io/library/golang:1.26

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -ldflags '-s -w' -o /load ./cmd/load

FROM scratch
COPY --from=build /load /load
USER 65532:65532
ENTRYPOINT ["/load"]
