"""Asks for a list before posting each event of a log, and compares that NDCG with /replay's.

python -m loadtest.live_ndcg LOG... [--model SPEC] [--events N]
"""

import argparse
import http.client
import json
import math
import tempfile
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

from driftrec.logfile import read_log
from loadtest.processes import Bench


def live_ndcg(service, events, earlier=(), include_seen=False):
    """A repeat is learned, and scored only with `include_seen`, as in the live protocol."""
    gains, seen = [], {(event["user"], event["item"]) for event in earlier}
    query = f"n=100&include_seen={str(include_seen).lower()}"
    # One request takes httpx longer than it takes the service.
    with closing(http.client.HTTPConnection(service.url.removeprefix("http://"))) as connection:

        def call(method, path, body=None):
            connection.request(method, path, body)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return json.loads(response.read())

        for event in events:
            user, item = event["user"], event["item"]
            if include_seen or (user, item) not in seen:
                seen.add((user, item))
                answer = call("GET", f"/recommend/{quote(user, safe='')}?{query}")
                items = [entry["item"] for entry in answer["items"]]
                gains.append(1 / math.log2(items.index(item) + 2) if item in items else 0)
            call("POST", "/events", json.dumps(event).encode())
    return math.fsum(gains) / len(gains), len(gains)


def replayed_ndcg(service, events):
    model = service.get("/stats")["model"]
    upload = "\n".join(map(json.dumps, events))
    [result] = service.call("POST", "/replay", params={"model": model}, content=upload)["results"]
    return result["ndcg"], result["scored"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--events", type=int, help="use only the first so many")
    flags = parser.parse_args()
    for path in flags.logs:
        events = read_log(path).log.events(0, flags.events)
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            service = bench.service(*(["--model", flags.model] if flags.model else [])).start()
            (live, scored), (replayed, _) = (
                live_ndcg(service, events),
                replayed_ndcg(service, events),
            )
            print(
                f"{path.name}, {service.get('/stats')['model']}: {len(events):,} events, "
                f"{scored:,} scored, live {live:.12f}, replay {replayed:.12f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
