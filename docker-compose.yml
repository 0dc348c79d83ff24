# `docker compose up` runs the service on Redis at http://127.0.0.1:8000, with a demo log.
# `docker compose --profile replicas up` adds two more replicas behind http://127.0.0.1:8080.
name: driftrec

x-image: &image
  build: .
  environment: &keys
    DRIFTREC_API_KEY: ${DRIFTREC_API_KEY:-}
    DRIFTREC_ADMIN_KEY: ${DRIFTREC_ADMIN_KEY:-}

x-service: &service
  <<: *image
  # Ports are published on loopback only. Keys that are set are required even with --no-auth.
  command: [serve, --no-auth]
  environment:
    <<: *keys
    DRIFTREC_REDIS_URL: redis://redis:6379/0
    # With no keys only localhost and these names are answered, so no web page can reach the port.
    DRIFTREC_ALLOWED_HOSTS: driftrec,replica-1,replica-2,proxy,${DRIFTREC_ALLOWED_HOSTS:-}
    DRIFTREC_MODEL: ${DRIFTREC_MODEL:-}
    DRIFTREC_EVENT_WEIGHTS: ${DRIFTREC_EVENT_WEIGHTS:-}
  depends_on:
    redis: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 1m # to drain and save a snapshot

services:
  driftrec:
    <<: *service
    ports: ["127.0.0.1:8000:8000"]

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
    command: [demo, --url, "http://driftrec:8000"]
    healthcheck: {disable: true}
    depends_on:
      driftrec: {condition: service_healthy}

  replica-1: &replica
    <<: *service
    profiles: [replicas]

  replica-2: *replica

  proxy:
    image: nginx:stable-alpine
    profiles: [replicas]
    ports: ["127.0.0.1:8080:8080"]
    configs:
      - {source: proxy, target: /etc/nginx/conf.d/default.conf}
    depends_on:
      replica-1: {condition: service_healthy, restart: true}
      replica-2: {condition: service_healthy, restart: true}
    restart: unless-stopped

configs:
  proxy:
    content: |
      upstream replicas {
        server replica-1:8000;
        server replica-2:8000;
        keepalive 32;
      }
      server {
        listen 8080;
        client_max_body_size 0; # the service has its own limits
        large_client_header_buffers 4 32k; # for cursors
        location / {
          proxy_pass http://replicas;
          proxy_http_version 1.1;
          proxy_set_header Host $$http_host;
          proxy_set_header Connection "";
          proxy_request_buffering off;
          proxy_connect_timeout 2s;
          proxy_read_timeout 1h; # for replays
        }
      }

volumes:
  redis-data:
