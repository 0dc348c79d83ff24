"""All the facts as JSON Lines, as they are at one moment."""

import asyncio
from collections.abc import AsyncIterator

import msgspec

from driftrec.engine.facts.describe import parked_exporter
from driftrec.engine.facts.events import Row
from driftrec.runtime.replica import Replica
from driftrec.runtime.stored_users import StoredUsers
from driftrec.schema.exports import End


async def export(replica: Replica, users: StoredUsers | None) -> AsyncIterator[bytes]:
    """With no `users`, the parked ones are left out."""
    encoder, count = msgspec.json.Encoder(), 0
    async with replica.between_entries:
        engine = replica.engine
        header, chunks = engine.export_header(), await replica.finish(engine.export())
        census = users and engine.facts.parking.take_census()
        rows_for = census and parked_exporter(engine.facts, census.sieve)

    async def parts() -> AsyncIterator[list[Row]]:
        for rows in chunks:
            yield rows
            await asyncio.sleep(0)
        if users and census and rows_for:
            async for crowd in users.everybody(engine, census):
                yield rows_for(crowd)

    yield encoder.encode_lines([header])
    async for rows in parts():
        yield encoder.encode_lines(rows)
        count += len(rows)
    yield encoder.encode_lines([End(count)])
