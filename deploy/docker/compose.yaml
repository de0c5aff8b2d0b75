# INBOX=/data/inbox ARCHIVE=/data/archive docker compose -f deploy/docker/compose.yaml up --build --scale worker=8
# User 10001 must be able to read INBOX and to write ARCHIVE.
name: vascdask

x-common: &common
  image: vascdask:0.3.0
  pull_policy: never
  init: true
  restart: unless-stopped
  networks: [cluster]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-volumes: &volumes
  - ${INBOX:?set INBOX to the folder of volumes}:/inbox:ro
  - ${ARCHIVE:?set ARCHIVE to the folder for results}:/archive

services:
  scheduler:
    <<: *common
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    command: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    mem_limit: 2g

  worker:
    <<: *common
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    volumes: *volumes
    cpus: 1
    mem_limit: 3g
    scale: 2

  ingest:
    <<: *common
    command: [vascdask, ingest, /inbox, -o, /archive, --watch, --json, --scheduler, "tcp://scheduler:8786"]
    depends_on: [worker]
    volumes: *volumes
    mem_limit: 4g

networks:
  # A scheduler runs any code sent to it: no port is published, and this network leads nowhere.
  cluster:
    internal: true
