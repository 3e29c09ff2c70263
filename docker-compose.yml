# Kafka, the service, a feed of generated shop orders, and Prometheus: docker compose up --build
name: stream-nb

x-image: &image
  image: stream-nb:local
  pull_policy: never
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: {KAFKA: "kafka:19092"}
  volumes: ["./deploy/shop.yaml:/etc/stream-nb/config.yaml:ro"]
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # One broker cannot hold the three copies that Kafka's own topics want by default.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 10s
      timeout: 10s
      retries: 12

  feed:
    <<: *image
    entrypoint: [sh, -c]
    command: ["stream-nb demo --emit --count 0 --rate 500 | stream-nb send - --config /etc/stream-nb/config.yaml"]
    init: true
    depends_on:
      kafka: {condition: service_healthy}

  stream-nb:
    <<: *image
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    depends_on:
      kafka: {condition: service_healthy}
      feed: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 2m

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]

volumes:
  kafka:
