"""The profile `cluster` through failures and changes, under writes that keep users moving."""

import json
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import chain, pairwise

from loadtest.containers.compose import ROOT, Compose, docker
from loadtest.containers.stack import raise_if_cut_off
from loadtest.processes import free_port, wait_until
from loadtest.workload import USERS, Writers, check_agreement, lists

_REPLICAS = "cluster-1", "cluster-2"
_NODES, _NEW_NODE = [f"redis-{port}" for port in range(7001, 7007)], "redis-7007"
_LOG_TAG = "{driftrec}"
_WRITERS, _CUT_OFF_SECONDS, _MOVED_SLOTS = 6, 15, 500


def cluster(folder):
    # The ports are fixed, so that a client outlasts a restart.
    overrides = {name: {"ports": [f"127.0.0.1:{free_port()}:8000"]} for name in _REPLICAS}
    overrides[_NEW_NODE] = {
        "extends": {"file": str(ROOT / "docker-compose.yml"), "service": _NODES[0]},
        "hostname": _NEW_NODE,
        "volumes": [f"{_NEW_NODE}:/data"],
    }
    settings = {"DRIFTREC_USERS_IN_MEMORY": 20, "DRIFTREC_SNAPSHOT_INTERVAL": 2}
    with Compose(
        folder, "cluster", settings=settings, overrides=overrides, volumes=[_NEW_NODE]
    ) as compose:
        compose.up("cluster-proxy")
        nodes, proxy = _Nodes(compose), compose.api("cluster-proxy", 8080)
        replicas, pauses = [compose.api(name) for name in _REPLICAS], _Pauses()
        proxy.http.event_hooks["response"] += [raise_if_cut_off, pauses.note]
        steps = {
            "no disturbance": lambda: time.sleep(3),
            "kill the log's master": lambda: _kill(nodes, writers, has_log=True),
            "kill another master": lambda: _kill(nodes, writers, has_log=False),
            "cut a replica off": lambda: _cut_off(compose, writers),
            "add a node and reshard": lambda: _reshard(nodes),
            "restart the replicas": lambda: _restart_replicas(compose),
        }
        with Writers([proxy], count=_WRITERS) as writers:
            writers.wait_for(200)
            for title, step in steps.items():
                with pauses.during(title):
                    step()
                    for replica in replicas:
                        _wait_until_parking(replica)
                    writers.wait_for(100)
                for service in *_REPLICAS, *nodes.names:
                    assert not compose.inspect(service)["RestartCount"], f"{service} has crashed"
        _check(writers, replicas)

        before = lists(proxy)
        _down_and_up(nodes)
        assert lists(proxy) == before
        _check(writers, replicas)
        proxy.post("/events", {"user": "ann", "item": "tea"})
    return (
        f"{writers}; none lost or doubled, and the replicas agree; "
        "the same after down and up, with every node at a new address"
    )


class _Pauses:
    """When each writer had its writes acknowledged."""

    def __init__(self):
        self._moments = defaultdict(list)

    def note(self, response):
        if response.status_code == 200 and response.request.method != "GET":
            self._moments[threading.get_ident()].append(time.monotonic())

    @contextmanager
    def during(self, step):
        began = time.monotonic()
        yield
        ended, writers = time.monotonic(), list(self._moments.values())
        wait_until(lambda: all(own[-1] > ended for own in writers), 60)

        def longest_gap(moments):
            return max(b - a for a, b in pairwise(sorted(moments)) if b > began and a < ended)

        print(
            f"  {step}: writes paused for {longest_gap(chain(*writers)):.1f} s, "
            f"and the slowest took {max(map(longest_gap, writers)):.1f} s",
            flush=True,
        )


class _Nodes:
    """The cluster, as `redis-cli` in its containers sees it."""

    def __init__(self, compose):
        self.compose, self.names = compose, list(_NODES)
        self.wait_until_whole()
        self.log_slot = self.ask(_NODES[0], "cluster", "keyslot", _LOG_TAG)

    def cli(self, node, *arguments):
        return docker("exec", f"{self.compose.name}-{node}-1", "redis-cli", *arguments)

    def ask(self, node, *command):
        return json.loads(self.cli(node, "-p", _port(node), "-2", "--json", *command))

    def master_of(self, slot, asking=_NODES[0]):
        ranges = self.ask(asking, "cluster", "slots")
        return next(f"redis-{own[1]}" for low, high, own, *_ in ranges if low <= slot <= high)

    def wait_until_whole(self):
        """Each node finds all slots served, and three of them follow a master."""

        def is_whole():
            states = [self.cli(x, "-p", _port(x), "cluster", "info") for x in self.names]
            roles = [self.ask(x, "role") for x in self.names]
            size = f"cluster_known_nodes:{len(self.names)}"
            is_served = all({"cluster_state:ok", size} <= set(x.split()) for x in states)
            return is_served and sum("connected" in role for role in roles) == 3

        wait_until(is_whole, 60, (RuntimeError, json.JSONDecodeError))


def _port(node):
    return node.removeprefix("redis-")


def _kill(nodes, writers, has_log):
    """It stays down until its replica has taken over and writes have gone on."""
    slot = nodes.log_slot if has_log else (nodes.log_slot + 8192) % 16384
    master = nodes.master_of(slot)
    assert (master == nodes.master_of(nodes.log_slot)) == has_log
    assert nodes.ask(master, "keys", "driftrec:users:*"), f"{master} has no parked users"
    container = nodes.compose.inspect(master)["Id"]
    docker("kill", container)
    witness = next(name for name in nodes.names if name != master)
    wait_until(lambda: nodes.master_of(slot, witness) != master)
    writers.wait_for(100)
    docker("start", container)
    nodes.wait_until_whole()


def _cut_off(compose, writers):
    container, network = compose.inspect(_REPLICAS[0])["Id"], f"{compose.name}_cluster"
    docker("network", "disconnect", network, container)
    time.sleep(_CUT_OFF_SECONDS)
    writers.wait_for(100)
    docker("network", "connect", "--alias=replicas", f"--alias={_REPLICAS[0]}", network, container)


def _reshard(nodes):
    """`redis-cli` takes a master's lowest slots, so the log's slot is moved on its own."""
    nodes.compose.up(_NEW_NODE)
    first, new = (f"{name}:{_port(name)}" for name in (_NODES[0], _NEW_NODE))
    nodes.cli(_NEW_NODE, "--cluster", "add-node", new, first)
    nodes.names.append(_NEW_NODE)
    nodes.wait_until_whole()
    slot, source = nodes.log_slot, nodes.master_of(nodes.log_slot)
    source_id, new_id = (nodes.ask(name, "cluster", "myid") for name in (source, _NEW_NODE))
    plan = "--cluster-from", "all", "--cluster-to", new_id, "--cluster-slots", _MOVED_SLOTS
    nodes.cli(_NEW_NODE, "--cluster", "reshard", first, *plan, "--cluster-yes")
    assert nodes.ask(_NEW_NODE, "keys", "driftrec:users:*"), "no parked users have moved"

    assert nodes.ask(_NEW_NODE, "cluster", "setslot", slot, "importing", source_id) == "OK"
    assert nodes.ask(source, "cluster", "setslot", slot, "migrating", new_id) == "OK"
    # Two keys at a time, so that the slot is split between the nodes for a while.
    while keys := nodes.ask(source, "cluster", "getkeysinslot", slot, 2):
        nodes.ask(source, "migrate", *new.split(":"), "", 0, 10_000, "keys", *keys)
    for name in _NEW_NODE, source:
        assert nodes.ask(name, "cluster", "setslot", slot, "node", new_id) == "OK"
    wait_until(lambda: nodes.master_of(slot) == _NEW_NODE)


def _restart_replicas(compose):
    for name in _REPLICAS:
        compose.run("restart", "--no-deps", name)
        compose.api(name)


def _down_and_up(nodes):
    """Docker hands out the lowest free address, so each node is started into that of the next."""
    compose = nodes.compose
    addresses = {name: compose.address(name) for name in nodes.names}
    order = sorted(addresses, key=lambda name: tuple(map(int, addresses[name].split("."))))
    compose.run("down")
    for name in order[-1], *order[:-1]:
        compose.run("up", "--detach", name)
    compose.up("cluster-proxy")
    assert all(compose.address(name) != old for name, old in addresses.items()), addresses
    nodes.wait_until_whole()
    compose.api("cluster-proxy", 8080)


def _wait_until_parking(replica):
    wait_until(replica.is_ready, 60)
    wait_until(lambda: replica.get("/stats")["users_in_memory"] < USERS / 2, 60)


def _check(writers, replicas):
    check_agreement(replicas)
    for replica in replicas:
        writers.check(replica)
