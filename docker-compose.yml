# `docker compose up` runs the service on Redis at http://127.0.0.1:8000, with the demo's traffic.
# `docker compose --profile replicas up` adds two more replicas behind http://127.0.0.1:8080.
name: driftrec

x-image: &image
  build: .
  # A variable with no value comes from your shell or from an .env file.
  environment: &keys
    DRIFTREC_API_KEY:
    DRIFTREC_ADMIN_KEY:

x-service: &service
  <<: *image
  # Ports are published on loopback only. Keys that are set are required even with --no-auth.
  command: [serve, --no-auth]
  environment:
    <<: *keys
    DRIFTREC_REDIS_URL: redis://redis:6379/0
    # With no keys only localhost and these names are answered, so no web page can reach the port.
    DRIFTREC_ALLOWED_HOSTS: driftrec,replica-1,replica-2,proxy,${DRIFTREC_ALLOWED_HOSTS:-}
    DRIFTREC_CORS_ORIGINS:
    DRIFTREC_TOKEN_SECRET:
    DRIFTREC_MODEL:
    DRIFTREC_EVENT_WEIGHTS:
    DRIFTREC_RATING_SCALE:
    DRIFTREC_MAX_USERS:
    DRIFTREC_IDLE_SECONDS:
    DRIFTREC_MAX_AGE_SECONDS:
    DRIFTREC_WORKERS:
    DRIFTREC_REDIS_PREFIX:
    DRIFTREC_SNAPSHOT_INTERVAL:
    DRIFTREC_SKIP_ENTRIES:
    DRIFTREC_MAX_REPLAYS:
    DRIFTREC_MAX_UPLOAD_BYTES:
    DRIFTREC_LOG_LEVEL:
  depends_on:
    redis: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 1m # to drain and save a snapshot

services:
  driftrec:
    <<: *service
    ports: ["127.0.0.1:${DRIFTREC_PORT:-8000}:8000"]
    volumes: ["rescued:/data"] # for what only this process held, should Redis lose entries

  redis:
    image: redis:7-alpine
    # A write is on disk before Redis acknowledges it.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --save, ""]
    volumes: ["redis-data:/data"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      start_period: 5m
    restart: unless-stopped

  feeder:
    <<: *image
    command: [demo, --url, "http://driftrec:8000", --live]
    tmpfs: [/data] # or each run would leave a volume behind
    healthcheck: {test: "true"} # it has no port, and `up --wait` fails on a disabled check
    depends_on:
      driftrec: {condition: service_healthy}

  replica-1: &replica
    <<: *service
    profiles: [replicas]
    networks:
      default: {aliases: [replicas]}
    volumes: ["rescued-1:/data"]

  replica-2:
    <<: *replica
    volumes: ["rescued-2:/data"]

  proxy:
    image: nginx:stable-alpine
    profiles: [replicas]
    ports: ["127.0.0.1:${DRIFTREC_PROXY_PORT:-8080}:8080"]
    configs:
      - {source: proxy, target: /etc/nginx/conf.d/default.conf}
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}
    restart: unless-stopped

configs:
  proxy:
    content: |
      server {
        listen 8080;
        client_max_body_size 0; # the service has its own limits
        large_client_header_buffers 4 32k; # for cursors
        # Both logs would quote requests, which hold users' ids and tokens.
        access_log off;
        error_log stderr crit;
        # A replica may come back at another address. A name in a variable is looked up again.
        resolver 127.0.0.11 valid=1s ipv6=off;
        set $$replicas replicas:8000;
        location / {
          proxy_pass http://$$replicas;
          proxy_next_upstream error timeout http_503;
          proxy_http_version 1.1;
          proxy_set_header Host $$http_host;
          proxy_request_buffering off;
          proxy_connect_timeout 2s;
          proxy_read_timeout 1h; # for replays
        }
      }

volumes:
  redis-data:
  rescued:
  rescued-1:
  rescued-2:
