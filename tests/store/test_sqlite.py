import sqlite3
from contextlib import closing

import pytest

from driftrec.errors import InputError, StoredDataError
from driftrec.store.base import ORIGIN, StoreFullError
from tests.store.test_contract import append, save

pytestmark = pytest.mark.anyio


async def test_a_second_user_of_the_folder_is_refused(embedded):
    store = await embedded.open()
    with pytest.raises(InputError, match="another process is using"):
        await embedded.open()
    await append(store, b"unharmed")
    await store.close()


async def test_an_append_leaves_the_reserve_free(embedded):
    store = await embedded.open()
    with pytest.raises(StoreFullError, match="the disk is full"):
        await store.append(b"a", ORIGIN, reserve=1 << 60)
    await store.close()


async def test_a_draft_left_by_a_crash_is_deleted(embedded):
    await (await embedded.open()).close()
    (embedded.folder / "7-draft.snapshot").write_bytes(b"half of it")
    await (await embedded.open()).close()
    assert b"half of it" not in embedded.stored_bytes()


async def test_no_snapshot_is_deleted_from_a_folder_that_does_not_match_its_index(embedded):
    store = await embedded.open()
    await save(store, await append(store, b"a"))
    await store.close()
    stray = next(embedded.folder.glob("*.snapshot")).rename(embedded.folder / "9-newer.snapshot")
    await (await embedded.open()).close()
    assert stray.exists()


async def test_a_newer_format_is_refused(embedded):
    with closing(sqlite3.connect(embedded.folder / "log.sqlite3")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StoredDataError, match=r"format 99.*upgrade"):
        await embedded.open()


@pytest.mark.parametrize("contents", [b"", b"not a database" * 100])
async def test_a_ruined_database_does_not_cost_the_snapshots(embedded, contents):
    store = await embedded.open()
    await save(store, await append(store, b"a"))
    await store.close()
    (embedded.folder / "log.sqlite3").write_bytes(contents)
    with pytest.raises(StoredDataError, match="cannot open"):
        await embedded.open()
    assert len(list(embedded.folder.glob("*.snapshot"))) == 1


async def test_an_erasure_from_before_a_restart_is_still_purged(embedded):
    store = await embedded.open()
    await append(store, *[b"secret" * 2000] * 20)
    erasure = await append(store, b"secret", erases=True)
    await store.close()
    store = await embedded.open()
    await save(store, await append(store, b"public"), floor=erasure)
    assert b"secret" not in embedded.stored_bytes()
    await store.close()
