# The first two stages compile the image's files. To use those that `make rootfs`
# made instead, and pull nothing, add: --build-context rootfs=dist/rootfs

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN GOARCH=$TARGETARCH packaging/rootfs

FROM scratch AS rootfs
COPY --from=build /src/dist/rootfs/ /

FROM scratch
LABEL org.opencontainers.image.title="Warren" \
      org.opencontainers.image.description="A message broker that takes RabbitMQ's place" \
      org.opencontainers.image.source="https://github.com/warren/warren" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=rootfs /files/ /
COPY --from=rootfs --chown=999:999 /empty/ /var/lib/warren/
COPY --from=rootfs --chown=999:999 /empty/ /etc/rabbitmq/

ENV PATH=/usr/bin \
    WARREN_DATA=/var/lib/warren \
    RABBITMQ_CONFIG_FILE=/etc/warren/warren.conf \
    RABBITMQ_ADVANCED_CONFIG_FILE=/etc/rabbitmq/advanced.config \
    RABBITMQ_ENABLED_PLUGINS_FILE=/etc/rabbitmq/enabled_plugins \
    RABBITMQ_LOGS=-

# A number, so that Kubernetes can verify runAsNonRoot.
USER 999:999
VOLUME /var/lib/warren
EXPOSE 5672 15672
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["rabbitmq-diagnostics", "-q", "check_running"]
CMD ["warren", "serve"]
