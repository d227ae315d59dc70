# Two replicas on Postgres and SeaweedFS, behind Caddy. docs/running-a-registry.md has the steps.
# To upgrade, run `docker compose down` first: two versions must not serve one database.
name: comfy-app-registry

x-registry: &registry
  image: comfy-app-registry
  pull_policy: never
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 30s
  environment: &settings
    COMFY_APPS_DATABASE_URL: postgresql://registry:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/registry
    COMFY_APPS_S3_ENDPOINT_URL: http://s3:8333
    COMFY_APPS_S3_ADDRESSING_STYLE: path
    COMFY_APPS_S3_BUCKET: apps
    COMFY_APPS_S3_ACCESS_KEY_ID: registry
    COMFY_APPS_S3_SECRET_ACCESS_KEY: ${S3_SECRET:?set it in deploy/.env}
    COMFY_APPS_ADMIN_TOKEN: ${ADMIN_TOKEN:-}
    COMFY_APPS_ACCESS: ${ACCESS:-open}
    COMFY_APPS_RATE_LIMITS: ${RATE_LIMITS:-on}
    COMFY_APPS_PUBLIC_URL: https://${DOMAIN:-localhost}
    COMFY_APPS_TRUSTED_PROXIES: 172.30.0.0/24,fd6c:30a1:77e2::/64
  depends_on:
    postgres: {condition: service_healthy}
    bucket: {condition: service_completed_successfully}

services:
  registry-1: *registry
  registry-2: *registry

  # Builds the image that the replicas share, and makes their bucket.
  bucket:
    image: comfy-app-registry
    build: {context: .., dockerfile: deploy/Dockerfile}
    pull_policy: build
    environment: *settings
    entrypoint: [python, /create_bucket.py]
    command: []
    volumes: [./create_bucket.py:/create_bucket.py:ro]
    depends_on: [s3]

  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=1GB, -c, random_page_cost=1.1, -c, jit=off]
    shm_size: 256m
    environment:
      POSTGRES_USER: registry
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, registry]
      interval: 3s
      retries: 30

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -s3
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3.ip.bind=0.0.0.0
      - -master.telemetry=false
      - -master.volumePreallocate=false # the image turns it on, which reserves 1 GB for each volume
    environment:
      AWS_ACCESS_KEY_ID: registry
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    volumes: [s3:/data]

  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      SITE_ADDRESS: ${DOMAIN:-localhost}
      UPSTREAMS: registry-1:8100 registry-2:8100
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro, certificates:/data]
    depends_on: [registry-1, registry-2]

volumes:
  postgres:
  s3:
  certificates:

networks:
  default:
    enable_ipv6: true # or the proxy would see every IPv6 client as Docker's gateway, with one rate limit
    ipam:
      config: [{subnet: 172.30.0.0/24}, {subnet: "fd6c:30a1:77e2::/64"}]
