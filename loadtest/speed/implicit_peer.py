"""What one would write instead: a typed FastAPI route over `implicit`, with 32 factors.

Its scan costs the same whatever the factors hold, so they are random.
"""

import os

import numpy as np
from fastapi import FastAPI
from implicit.cpu.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy import sparse

USERS, ITEMS, SEEN = 50_000, int(os.environ["ITEMS"]), 20
random = np.random.default_rng(0)
model = AlternatingLeastSquares(factors=32, num_threads=1)
model.user_factors = random.normal(size=(USERS, 32)).astype(np.float32)
model.item_factors = random.normal(size=(ITEMS, 32)).astype(np.float32)
cells = np.arange(USERS).repeat(SEEN), random.integers(ITEMS, size=USERS * SEEN)
seen = sparse.csr_matrix((np.ones(USERS * SEEN, np.float32), cells), shape=(USERS, ITEMS))
user_numbers = {f"u{number}": number for number in range(USERS)}
prices, ratings = 100 * random.random(ITEMS), 5 * random.random(ITEMS)
regions = random.random((4, ITEMS)) < 0.8
app = FastAPI()


class Entry(BaseModel):
    item: str
    score: float


class Listing(BaseModel):
    user: str
    items: list[Entry]


@app.get("/recommend/{user}")
async def recommend(user: str, n: int = 10) -> Listing:
    number = user_numbers[user]
    items, scores = model.recommend(number, seen[number], N=n)
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return Listing(user=user, items=[Entry(item=f"i{item}", score=score) for item, score in pairs])


@app.get("/filtered/{user}")
async def filtered(user: str, price: float, rating: float, region: int, n: int = 10) -> Listing:
    number = user_numbers[user]
    mask = (prices < price) & (ratings >= rating) & regions[region]
    among = np.flatnonzero(mask)
    if not len(among):
        return Listing(user=user, items=[])
    if 4 * len(among) < ITEMS:  # else copying their factors costs more than it saves
        items, scores = model.recommend(number, seen[number], N=n, items=among)
    else:
        items, scores = model.recommend(
            number, seen[number], N=n, filter_items=np.flatnonzero(~mask)
        )
    pairs = zip(items.tolist(), scores.tolist(), strict=True)
    return Listing(user=user, items=[Entry(item=f"i{item}", score=score) for item, score in pairs])


@app.get("/empty")
async def empty() -> Listing:
    return Listing(user="", items=[])
