#!/bin/sh
# Joins the Compose file's six nodes into three masters with a replica each, unless that was done.
set -eu

for port in $(seq 7001 7006); do
    info=$(redis-cli -h "redis-$port" -p "$port" cluster info)
    echo "$info" | grep -qw cluster_known_nodes:1 || exit 0
    set -- "$@" "redis-$port:$port"
done

exec redis-cli --cluster create "$@" --cluster-replicas 1 --cluster-yes
