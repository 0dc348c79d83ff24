"""Three replicas under concurrent writes: on one Redis, over TLS, and through failovers.

python -m loadtest.replicas [--server valkey-server] [--requests 3000] [--failovers 6]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from loadtest.processes import Bench, free_port, wait_until
from loadtest.workload import Writers, check_agreement


def write_to_three(
    bench, url, requests, flags=(), disturb=lambda writers: "", users=200, in_memory=""
):
    environment = {"DRIFTREC_SNAPSHOT_INTERVAL": 2, "DRIFTREC_USERS_IN_MEMORY": in_memory}
    services = bench.services(3, "--redis-url", url, *flags, env=environment)
    with Writers(services, count=6) as writers:
        writers.wait_for(requests)
        notes = disturb(writers)
    check_agreement(services, users)
    writers.check(services[0])
    for service in services:
        service.kill()
    return f"{writers}; {notes}none lost or doubled, all three agree"


def tls_url(bench, folder, program="redis-server"):
    """Starts a server that wants TLS and a password, and names its database 3."""
    key, certificate, port = Path(folder, "key.pem"), Path(folder, "certificate.pem"), free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    server = bench.redis(
        *("--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key),
        *("--tls-auth-clients", "no", "--requirepass", "p@ss/word"),
        program=program,
        client={"password": "p@ss/word"},
    )
    return server, f"rediss://:p%40ss%2Fword@127.0.0.1:{port}/3?ssl_ca_certs={certificate}"


def through_failovers(bench, requests, failovers, program="redis-server", **options):
    """By turns, kills the master and brings it back, or has Sentinel replace a live one."""
    quick_sync = ("--repl-diskless-sync-delay", 0)
    servers = [bench.redis(*quick_sync, program=program)]
    follow = ("--replicaof", "127.0.0.1", servers[0].port)
    servers += [bench.redis(*quick_sync, *follow, program=program) for _ in range(2)]

    def settled_master():
        for server in servers:
            if server.client.info("replication").get("slave1", {}).get("state") == "online":
                return server
        return None

    wait_until(settled_master)
    sentinels = [bench.sentinel(servers[0], quorum=2, program=program) for _ in range(3)]

    def sentinels_are_settled():
        views = [sentinel.client.sentinel_master("main") for sentinel in sentinels]
        return all((view["num-slaves"], view["num-other-sentinels"]) == (2, 2) for view in views)

    def fail_over(writers):
        outages = []
        for number in range(failovers):
            wait_until(sentinels_are_settled, 60)
            master = wait_until(settled_master, 60)
            if number % 2:
                wait_until(lambda: sentinels[0].client.sentinel_failover("main"), 60)
                wait_until(lambda old=master: old.client.info()["role"] == "slave", 60)
                continue
            master.kill()
            began = time.monotonic()
            writers.wait_for(12)  # more than were in flight
            outages.append(round(time.monotonic() - began, 1))
            master.start()
            writers.wait_for(requests // failovers)
        return f"after a kill, writes resumed in {outages} s; "

    addresses = ",".join(f"127.0.0.1:{sentinel.port}" for sentinel in sentinels)
    url = f"redis+sentinel://{addresses}/main"
    return write_to_three(bench, url, requests, disturb=fail_over, **options)


def on_a_cluster(bench, requests, failovers, **options):
    """Users move all the time. Kills a master, first the log's, and then moves the log's slot."""
    cluster = bench.cluster(replicas=1)

    def master_of(key):
        cluster.client.nodes_manager.initialize()
        port = cluster.client.get_node_from_key(key).port
        return next(node for node in cluster.nodes if node.port == port)

    def disturb(writers):
        outages = []
        for number in range(failovers):
            master = master_of(f"driftrec:users:{number}" if number % 2 else "{driftrec}")
            wait_until(lambda x=master: "online" in str(x.client.info().get("slave0")), 60)
            master.kill()
            began = time.monotonic()
            writers.wait_for(60)
            outages.append(round(time.monotonic() - began, 1))
            master.start()
            wait_until(lambda x=master: x.client.info().get("master_link_status") == "up", 60)
        source = master_of("{driftrec}")
        target = next(x for n in range(99) if (x := master_of(str(n))) is not source)
        cluster.move_slot(cluster.client.keyslot("{driftrec}"), source, target)
        writers.wait_for(requests)
        return f"after a kill, writes resumed in {outages} s; "

    return write_to_three(bench, cluster.url, requests, disturb=disturb, in_memory=20, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="redis-server")
    parser.add_argument("--requests", type=int, default=3000)
    parser.add_argument("--failovers", type=int, default=6)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        url = bench.redis(program=flags.server).url
        print("plain:", write_to_three(bench, url, flags.requests), flush=True)
        _, url = tls_url(bench, folder, flags.server)
        print("TLS:", write_to_three(bench, url, flags.requests), flush=True)
        print("Sentinel:", through_failovers(bench, flags.requests, flags.failovers, flags.server))
        print("Cluster:", on_a_cluster(bench, flags.requests, flags.failovers))


if __name__ == "__main__":
    main()
