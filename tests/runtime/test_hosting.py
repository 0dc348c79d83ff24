"""Places where people deploy, and hosts that run short."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from driftrec.errors import StoredDataError
from driftrec.kernels.cache import note_for
from driftrec.runtime.counters import SharedCounters, shared_memory
from driftrec.runtime.service import Service
from driftrec.runtime.settings import load_settings
from driftrec.runtime.warm_up import warm_up
from driftrec.schema.events import Events
from driftrec.schema.records import Configure
from driftrec.store.base import ORIGIN
from driftrec.store.codec import encode_entry
from loadtest.processes import wait_until
from tests.runtime.helpers import MODEL, assert_only_reads_work, events, refusal_to_start, state


def test_kubernetes_variables_and_probes_do_no_harm(start_service, monkeypatch):
    monkeypatch.setenv("DRIFTREC_PORT", "tcp://10.0.0.1:80")
    assert load_settings().port == 8000
    service = start_service(*MODEL, "--no-auth", env={"DRIFTREC_ALLOWED_HOSTS": "driftrec"})
    paths = "/health/live", "/health/ready", "/stats"
    statuses = [service.http.get(path, headers={"Host": "10.1.2.3"}).status_code for path in paths]
    assert statuses == [200, 200, 403]


def test_a_cache_that_cannot_be_written_is_still_read(tmp_path):
    def cache_hits(folder, prelude=""):
        code = f"""{prelude}
from driftrec.kernels import self_check
self_check.check_vector_operations()
print(len(self_check._operate.stats.cache_hits))"""
        env = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        return int(subprocess.check_output([sys.executable, "-c", code], env=env))

    # Root may write anywhere, so the probe by which numba would find out is made to fail.
    read_only = (
        "import os, tempfile; tempfile.TemporaryFile = lambda **_: os.open('/', os.O_WRONLY)"
    )
    assert [cache_hits(tmp_path), cache_hits(tmp_path, read_only)] == [0, 1]
    assert cache_hits("/dev/null/nowhere") == 0


def test_the_snapshot_alert_can_fire_before_the_first_snapshot(start_service):
    service = start_service(*MODEL)
    assert service.get("/stats")["snapshot_age_seconds"] is None
    assert "\ndriftrec_snapshot_age_seconds " in service.http.get("/metrics").text


@pytest.mark.parametrize("harm", ["deleted", "cut", "garbled"])
def test_a_start_says_that_the_write_ahead_log_has_lost_writes(start_service, harm):
    service = start_service(*MODEL)
    service.post("/events", events(0, 5))
    service.post("/snapshot")
    for batch in range(1, 9):
        service.post("/events", events(5 * batch, 5))
    service.kill()
    wal = service.data_dir / "log.sqlite3-wal"
    whole = wal.read_bytes()
    wal.unlink()
    if harm != "deleted":
        half = len(whole) // 2
        wal.write_bytes(whole[:half] + (b"x" * 99 + whole[half + 99 :]) * (harm == "garbled"))
    assert "acknowledged writes are lost" in refusal_to_start(service)
    (service.data_dir / "head").unlink()
    assert 5 <= state(service.start())[0] < 45


@pytest.mark.parametrize("name", ["", "log.sqlite3", "log.sqlite3-wal"])
def test_writes_are_refused_once_the_store_has_been_deleted(start_service, name):
    service = start_service(*MODEL)
    service.post("/events", events(0, 50))
    service.post("/snapshot")
    before = state(service)
    (os.unlink if name else shutil.rmtree)(service.data_dir / name)
    assert_only_reads_work(service, before)
    assert "was deleted" in service.get("/stats")["store_error"]
    assert "driftrec_store_up 0" in service.http.get("/metrics").text
    assert service.http.get("/export").text.count('"user"') == 50


def test_deleted_snapshots_are_taken_again(start_service):
    service = start_service(*MODEL)
    service.post("/events", events(0, 50))
    for _ in range(3):
        service.post("/snapshot")
    before, saves = state(service), service.output().count("saved a snapshot")
    for path in service.data_dir.glob("*.snapshot"):
        path.unlink()
    wait_until(lambda: service.output().count("saved a snapshot") > saves)
    assert state(service.restart()) == before


@pytest.mark.anyio
async def test_a_failed_allocation_is_neither_a_bad_entry_nor_the_end(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(12, "Cannot allocate memory")

    service = Service(load_settings(data_dir=tmp_path), SharedCounters(shared_memory(1), 0, 1))
    store, batch = service._store, Events(["a"] * 70_000, ["x"] * 70_000, [0.0] * 70_000)
    await store.open()
    head = await store.append(encode_entry([Configure("popular")]), ORIGIN)
    head = await store.append(encode_entry([batch]), head)
    await service.follower.catch_up()
    await service.snapshots.poll()
    monkeypatch.setattr("mmap.mmap", refuse)
    monkeypatch.setattr("driftrec.runtime.snapshots._RETRY_SECONDS", 0)
    await service.snapshots._save_if_due()
    await service.save_before_exit()
    assert service.snapshots.failures == 1

    await store.append(encode_entry([batch]), head)
    with pytest.raises(StoredDataError, match="more memory") as caught:
        await service.follower.catch_up()
    assert "SKIP" not in caught.value.message
    await store.close()


def test_a_start_refuses_to_serve_with_wrong_vector_operations(bench):
    broken = "import driftrec.kernels.self_check as s; s._operate = lambda *_: None"
    service = bench.service(*MODEL).with_prelude(broken)
    assert "lists would be wrong" in refusal_to_start(service)


@pytest.mark.parametrize(
    ("pretence", "advice"),
    [
        ("sys.version_info = (3, 15)", "needs Python 3.11 to 3.14"),
        ("platform.system, platform.machine = lambda: 'Darwin', lambda: 'x86_64'", "Intel Macs"),
    ],
)
def test_make_says_at_once_where_there_are_no_wheels(tmp_path, pretence, advice):
    (tmp_path / "sitecustomize.py").write_text(f"import platform, sys; {pretence}")
    command = ["make", "demo", f"PYTHON={sys.executable}", f"VENV={tmp_path}/venv"]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(tmp_path)}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True)
    assert (done.returncode, advice.encode() in done.stdout) == (2, True)


def test_a_first_start_leaves_the_compiling_to_other_processes(start_service, tmp_path):
    warm_up("popular")
    kept = note_for("").parent
    for kernels in kept.glob("*/"):  # all but one kernel, since compiling them all takes long
        copy = tmp_path / "driftrec" / kept.name / kernels.name
        shutil.copytree(kernels, copy, ignore=shutil.ignore_patterns("*without_events*"))
    env = {"NUMBA_CACHE_DIR": tmp_path, "NUMBA_DEBUG_CACHE": 1, "PYTHONUNBUFFERED": 1}
    output = start_service("--model", "popular", env=env).output()
    assert re.search(r"data loaded from .*without_events", output)
    assert not re.search(r"data saved to .*without_events", output)
