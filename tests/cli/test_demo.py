import signal
import socket
import sys

from driftrec import Client
from loadtest.processes import START_SECONDS, Bench, Process, free_port, wait_until


def test_the_demo_learns_tastes_streams_on_and_leaves_nothing(tmp_path, driftrec):
    port, scratch = free_port(), tmp_path / "scratch"
    scratch.mkdir()
    real_store = {"DRIFTREC_REDIS_URL": f"redis://127.0.0.1:{free_port()}", "TMPDIR": scratch}
    command = [sys.executable, "-m", "driftrec", "demo", "--port", port]
    demo, url = Process(command, tmp_path, real_store).launch(), f"http://127.0.0.1:{port}"
    try:
        wait_until(lambda: "curl" in demo.output() or demo.process.poll(), START_SECONDS)
        assert f"curl '{url}/recommend/u600" in demo.output()
        with Client(url) as client:
            titles = [entry.title for entry in client.recommend("u600").items]
            assert sum("(Jazz)" in title for title in titles) > 5
            events = client.stats()["events"]
            wait_until(lambda: client.stats()["events"] > events)
            assert "Simulated visitors" in demo.output()
            wait_until(lambda: client.experiment("simulated-visitors").arms[1].click_rate > 0)
        assert "already had 60,000" in driftrec("demo", "--url", url).err
        assert demo.stop() == 0
    finally:
        demo.kill()
    assert not list(scratch.iterdir())


def test_the_demo_streams_to_a_running_service_until_interrupted(tmp_path):
    """As Compose's feeder does."""
    with Bench(tmp_path) as bench:
        service = bench.service("--model", "trending").start()
        command = [sys.executable, "-m", "driftrec", "demo", "--url", service.url, "--live"]
        feeder = Process(command, tmp_path).launch()
        bench.callback(feeder.kill)
        wait_until(lambda: service.get("/stats")["events"] > 60_000, START_SECONDS)
        assert service.get("/experiments")["experiments"]
        feeder.signal(signal.SIGINT)
        assert feeder.process.wait(60) == 0


def test_the_demo_never_feeds_a_port_that_is_taken(driftrec):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in driftrec("demo", "--port", taken.getsockname()[1], status=1).err
