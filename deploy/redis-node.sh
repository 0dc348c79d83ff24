#!/bin/sh
# A node of the Compose file's Redis Cluster. Its host name is redis-PORT.
#
# Redis remembers its peers by address, and Docker hands addresses out anew at each start. So
# they are looked up again here. A peer that is not up yet will look this node up when it starts.
# No two nodes share a port, or a replica could find another master at its own master's old address.
set -eu

for port in $(grep -os ':[0-9]*@' nodes.conf | tr -d ':@'); do
    address=$(timeout 1 getent ahostsv4 "redis-$port" | awk '{print $1; exit}')
    [ -z "$address" ] || sed -i "s/ [0-9.]*:$port@/ $address:$port@/" nodes.conf
done

exec redis-server --port "${HOSTNAME#redis-}" --protected-mode no \
    --appendonly yes --appendfsync always --save "" \
    --cluster-enabled yes --cluster-node-timeout 3000 --repl-diskless-sync-delay 0
