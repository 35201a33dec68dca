# Three nodes on one machine, for trying a cluster out. See docs/cluster.md.
#
#   docker build -t warren .
#   export WARREN_CLUSTER_SECRET=$(openssl rand -hex 32) RABBITMQ_DEFAULT_PASS=choose-one
#   docker compose -f packaging/cluster/compose.yaml up --wait
name: warren

x-node: &node
  image: warren
  restart: unless-stopped
  stop_grace_period: 2m
  configs:
    - source: cluster
      target: /etc/rabbitmq/conf.d/cluster.conf
  environment:
    WARREN_CLUSTER_SECRET: ${WARREN_CLUSTER_SECRET:?set it to the output of openssl rand -hex 32}
    RABBITMQ_DEFAULT_USER: app
    RABBITMQ_DEFAULT_PASS: ${RABBITMQ_DEFAULT_PASS:?set it to a password for the user app}

services:
  warren-1:
    <<: *node
    hostname: warren-1
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["warren-1:/var/lib/warren"]
  warren-2:
    <<: *node
    hostname: warren-2
    ports: ["127.0.0.1:5673:5672", "127.0.0.1:15673:15672"]
    volumes: ["warren-2:/var/lib/warren"]
  warren-3:
    <<: *node
    hostname: warren-3
    ports: ["127.0.0.1:5674:5672", "127.0.0.1:15674:15672"]
    volumes: ["warren-3:/var/lib/warren"]

volumes:
  warren-1:
  warren-2:
  warren-3:

configs:
  cluster:
    # The doubled dollar sign keeps Compose from expanding it; Warren does.
    content: |
      cluster.address = $$(HOSTNAME):25672
      cluster.peers.1 = warren-1:25672
      cluster.peers.2 = warren-2:25672
      cluster.peers.3 = warren-3:25672
