# A whole site on one machine. Put S3_ACCESS_KEY, S3_SECRET_KEY and PREFECT_PASSWORD of your own
# in infra/.env, then: docker compose -f infra/compose.yaml up --build
name: reidnet

x-reidnet: &reidnet
  image: reidnet:local
  pull_policy: never
  init: true
  restart: unless-stopped

x-keys: &keys
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?Choose an access key for S3}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?Choose a secret key for S3}

x-s3: &s3
  <<: *keys
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 gateway, which asks for the keys, listens beyond the container's loopback.
    command: >-
      server -dir=/data -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false
      -s3 -s3.ip.bind=0.0.0.0 -s3.port=8333 -s3.port.iceberg=0
    environment: *keys
    restart: unless-stopped
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data"]

  prefect-server:
    <<: *reidnet
    # This service alone builds the image. Four that built one tag would race to write it.
    build: {context: .., dockerfile: infra/Dockerfile}
    pull_policy: build
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_API_AUTH_STRING: &login admin:${PREFECT_PASSWORD:?Choose a password for Prefect}
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 5s
      retries: 30
    ports: ["127.0.0.1:4200:4200"]
    volumes: ["prefect:/home/reidnet/.prefect"]

  prefect-worker:
    <<: *reidnet
    command:
      - sh
      - -ec
      - |
        python -c "import s3fs; s3fs.S3FileSystem().makedirs('reidnet', exist_ok=True)"
        prefect work-pool create reidnet --type process --overwrite
        prefect --no-prompt deploy --all --prefect-file /opt/deployments/prefect.yaml
        exec prefect worker start --pool reidnet
    environment:
      <<: *s3
      PREFECT_API_URL: http://prefect-server:4200/api
      PREFECT_API_AUTH_STRING: *login
      SITE_INBOX: s3://reidnet/inbox
      SITE_STORE: s3://reidnet/site
      SITE_SCHEDULER: tcp://dask-scheduler:8786
    depends_on:
      prefect-server: {condition: service_healthy}
      s3: {condition: service_started}
    volumes: ["cache:/home/reidnet/.cache"]

  dask-scheduler:
    <<: *reidnet
    # Dask runs any code it is sent, so only the dashboard is published.
    command: dask scheduler --port 8786 --dashboard-address :8787
    depends_on: [prefect-server]
    ports: ["127.0.0.1:8787:8787"]

  dask-worker:
    <<: *reidnet
    command: dask worker tcp://dask-scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard
    environment: *s3
    depends_on: [dask-scheduler]
    deploy: {replicas: 2}
    volumes: ["cache:/home/reidnet/.cache"]

volumes:
  cache:
  prefect:
  s3:
