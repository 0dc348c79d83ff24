# `docker compose up` runs the service on Redis at http://127.0.0.1:8000, with the demo's traffic.
# `docker compose --profile replicas up` adds two more replicas behind http://127.0.0.1:8080.
# `docker compose up cluster-proxy` runs two replicas on a Redis Cluster at http://127.0.0.1:8081.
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
  environment: &settings
    <<: *keys
    DRIFTREC_REDIS_URL: redis://redis:6379/0
    # With no keys only localhost and these names are answered, so no web page can reach the port.
    DRIFTREC_ALLOWED_HOSTS: driftrec,replica-1,replica-2,proxy,cluster-1,cluster-2,cluster-proxy,${DRIFTREC_ALLOWED_HOSTS:-}
    DRIFTREC_CORS_ORIGINS:
    DRIFTREC_TOKEN_SECRET:
    DRIFTREC_MODEL:
    DRIFTREC_EVENT_WEIGHTS:
    DRIFTREC_RATING_SCALE:
    DRIFTREC_MAX_USERS:
    DRIFTREC_USERS_IN_MEMORY:
    DRIFTREC_IDLE_SECONDS:
    DRIFTREC_MAX_AGE_SECONDS:
    DRIFTREC_WORKERS:
    DRIFTREC_REDIS_PREFIX:
    DRIFTREC_SNAPSHOT_INTERVAL:
    DRIFTREC_SKIP_ENTRIES:
    DRIFTREC_SKIP_LOST_USERS:
    DRIFTREC_MAX_REPLAYS:
    DRIFTREC_MAX_UPLOAD_BYTES:
    DRIFTREC_LOG_LEVEL:
  depends_on:
    redis: {condition: service_healthy}
  restart: unless-stopped
  stop_grace_period: 1m # to drain and save a snapshot

x-cluster: &cluster
  profiles: [cluster]
  networks: [cluster]

x-node: &node
  <<: *cluster
  image: redis:7-alpine
  user: redis
  command: [sh, /redis-node.sh]
  configs: [redis-node.sh]
  healthcheck:
    test: redis-cli -p $${HOSTNAME#redis-} ping | grep -q PONG
    interval: 2s
    start_period: 5m
  restart: unless-stopped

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

  proxy: &proxy
    image: nginx:stable-alpine
    profiles: [replicas]
    ports: ["127.0.0.1:${DRIFTREC_PROXY_PORT:-8080}:8080"]
    sysctls: # or a request to a replica that has left the network could wait for an hour
      net.ipv4.tcp_keepalive_time: 2
      net.ipv4.tcp_keepalive_intvl: 1
      net.ipv4.tcp_keepalive_probes: 3
    configs:
      - {source: proxy, target: /etc/nginx/conf.d/default.conf}
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}
    restart: unless-stopped

  redis-7001: {<<: *node, hostname: redis-7001, volumes: ["redis-7001:/data"]}
  redis-7002: {<<: *node, hostname: redis-7002, volumes: ["redis-7002:/data"]}
  redis-7003: {<<: *node, hostname: redis-7003, volumes: ["redis-7003:/data"]}
  redis-7004: {<<: *node, hostname: redis-7004, volumes: ["redis-7004:/data"]}
  redis-7005: {<<: *node, hostname: redis-7005, volumes: ["redis-7005:/data"]}
  redis-7006: {<<: *node, hostname: redis-7006, volumes: ["redis-7006:/data"]}

  redis-cluster:
    <<: *cluster
    image: redis:7-alpine
    command: [sh, /redis-cluster.sh]
    configs: [redis-cluster.sh]
    tmpfs: [/data]
    depends_on:
      redis-7001: {condition: service_healthy}
      redis-7002: {condition: service_healthy}
      redis-7003: {condition: service_healthy}
      redis-7004: {condition: service_healthy}
      redis-7005: {condition: service_healthy}
      redis-7006: {condition: service_healthy}

  cluster-1: &cluster-replica
    <<: [*cluster, *service]
    environment:
      <<: *settings
      DRIFTREC_REDIS_URL: redis+cluster://redis-7001:7001,redis-7002:7002,redis-7003:7003
    networks:
      cluster: {aliases: [replicas]}
    volumes: ["rescued-cluster-1:/data"]
    depends_on:
      redis-cluster: {condition: service_completed_successfully}

  cluster-2:
    <<: *cluster-replica
    volumes: ["rescued-cluster-2:/data"]

  cluster-proxy:
    <<: [*cluster, *proxy]
    ports: ["127.0.0.1:${DRIFTREC_CLUSTER_PORT:-8081}:8080"]
    depends_on:
      cluster-1: {condition: service_healthy}
      cluster-2: {condition: service_healthy}

networks:
  cluster:

configs:
  redis-node.sh: {file: deploy/redis-node.sh}
  redis-cluster.sh: {file: deploy/redis-cluster.sh}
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
          proxy_socket_keepalive on;
          proxy_read_timeout 1h; # for replays
        }
      }

volumes:
  redis-data:
  rescued:
  rescued-1:
  rescued-2:
  rescued-cluster-1:
  rescued-cluster-2:
  redis-7001:
  redis-7002:
  redis-7003:
  redis-7004:
  redis-7005:
  redis-7006:
