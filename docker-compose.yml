# docker compose up --scale worker=8
# docker compose run --rm client examples/wordcount.py 'docs/*.md'
#
# docs/cluster.md lists the variables. The file is valid for Compose 1.29 and later.

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-healthcheck: &healthcheck
  test: [CMD, bash, /opt/mapmill/deploy/healthcheck]
  interval: 3s
  timeout: 5s
  start_period: 60s

services:
  master:
    <<: *confined
    # Workers and the client run the image that is built here, so the three never differ.
    image: ${MAPMILL_IMAGE:-mapmill:local}
    build:
      context: .
      args:
        PYTHON_VERSION: ${PYTHON_VERSION:-3.11}
        EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
    pull_policy: never
    command: [master]
    init: true
    environment:
      MAPMILL_SHARED: /shared
    ports:
      - 127.0.0.1:${MAPMILL_PORT:-50051}:50051
      - 127.0.0.1:${MAPMILL_PAGE_PORT:-8080}:8080
    volumes:
      - shared:/shared
      - state:/state
      - secret:/run/mapmill
    healthcheck: *healthcheck

  worker:
    <<: *confined
    image: ${MAPMILL_IMAGE:-mapmill:local}
    pull_policy: never
    command: [worker]
    init: true
    environment:
      MAPMILL_MASTER: master:50051
      MAPMILL_SHARED: /shared
      MAPMILL_SLOTS: ${MAPMILL_SLOTS:-1}
      MAPMILL_MEMORY: ${MAPMILL_MEMORY:-512MB}
    volumes:
      - shared:/shared
      - secret:/run/mapmill:ro
    healthcheck: *healthcheck
    depends_on:
      master: {condition: service_healthy}

  # It depends on no service, since `run` would start, rescale or recreate those.
  client:
    profiles: [client]
    image: ${MAPMILL_IMAGE:-mapmill:local}
    pull_policy: never
    entrypoint: [python, /opt/mapmill/deploy/entrypoint.py, python]
    init: true
    # Root reads the secret, and then becomes the owner of the current folder.
    user: root
    security_opt: ["no-new-privileges:true"]
    working_dir: /project
    environment:
      MAPMILL_MASTER: master:50051
    volumes:
      - ${PWD:-.}:/project
      - secret:/run/mapmill:ro

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.13.5
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:13.1.4
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./deploy/grafana/grafana.ini:/etc/grafana/grafana.ini:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  shared:
  state:
  secret:
  prometheus:
