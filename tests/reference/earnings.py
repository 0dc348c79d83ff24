"""A plain recount of what lists have earned, from events as an export has them."""

from collections import Counter, defaultdict

WEEK = 7 * 86_400


def recount(events):
    """By model, placement and figure."""
    totals, pairs = Counter(), defaultdict(list)
    order = {"purchase": 1, "refund": 2}
    for event in sorted(events, key=lambda x: (x["time"], order.get(x.get("type"), 0))):
        pairs[event["user"], event["item"]].append(event)
    for own in pairs.values():
        click, purchases = None, []
        for event in own:
            if event.get("type") == "purchase":
                recent = click and event["time"] - click["time"] <= WEEK and click["recommendation"]
                purchases.append([event.get("recommendation") or recent, event.get("amount", 0)])
            elif event.get("type") == "refund":
                left = event.get("amount")
                for purchase in (x for x in reversed(purchases) if x[1] > 0):
                    taken = purchase[1] if left is None else min(left, purchase[1])
                    purchase[1] -= taken
                    if not (left := left and left - taken):
                        break
            elif "recommendation" in event and event.get("type") in ("click", "cart"):
                click = event
                totals[*where(event["recommendation"]), "clicks"] += 1
        for id_, amount in purchases:
            totals[*where(id_), "purchases"] += 1
            totals[*where(id_), "revenue"] += amount
    return +totals


def where(id_):
    _, model, _, placement = id_.split("~") if id_ else (None,) * 4
    return model, placement or None


def reported(earnings):
    """The same from `earnings` of /stats."""
    totals = Counter({(None, None, x): earnings[f"other_{x}"] for x in ("purchases", "revenue")})
    for row in earnings["totals"]:
        for figure in ("clicks", "purchases", "revenue"):
            totals[row["model"], row["placement"], figure] = row[figure]
    return +totals
