"""Each user's events and the set of items that they have seen, in blocks of one shared array.

Events are in time order, and among equal times in the order of their positions.

A block is a power of two of cache lines, and doubles when it fills. Released blocks are reused.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Fixed, PerCell, PerUser, zeros
from driftrec.kernels.jit import inlined, kernel, outlined, unsigned, wide
from driftrec.kernels.lanes import lowest_bit, matches, prefetch

# A user's blocks: the positions of their positive events, of their other events, a hash set, and
# beside a large set a bit for each of the first items, so that a scan passes over 64 at a time.
POSITIVE, OTHER, SEEN_SET, BITMAP = range(4)
_MAPPED_LINES, _LINES_A_MAP_LINE = 512, 4  # of a set
# What is kept of a block.
FIRST_LINE, LINES, COUNT = 0, 1, 2
# The seen state of an item for a user.
UNSEEN, SEEN, DISLIKED = 0, 1, 2


class Histories(NamedTuple):
    blocks: PerUser
    cells: PerCell  # in a set: 0 is empty, item + 1 is seen, and its negative is disliked
    used_lines: Fixed
    released: Fixed  # by size: 1 + the first line of a free block, whose first cell is the next


class SeenSet(NamedTuple):
    """One user's set. It is out of date once an event of theirs is recorded."""

    cells: Array
    first_line: int
    lines: int
    dislikes: bool  # whether it may hold any
    map_start: int
    map_cells: int


def new_histories() -> Histories:
    return Histories(
        zeros((0, 4, 3), np.int32), zeros(0, np.int32), zeros(1, np.int64), zeros(32, np.int32)
    )


@inlined
def cells_needed(histories: Histories, user: int) -> int:
    """How long `cells` must be for one more event of this user to fit, and 16 to be undone."""
    blocks = histories.blocks
    lines = blocks[user, POSITIVE, LINES] + 3 * blocks[user, OTHER, LINES]
    lines += 2 * blocks[user, SEEN_SET, LINES]  # with its bitmap
    return int((histories.used_lines[0] + 2 * lines + 8) * WIDTH)


@inlined
def _allocate(histories: Histories, lines: int) -> int:
    size = lowest_bit(lines)
    line = histories.released[size] - 1
    if line >= 0:
        histories.released[size] = histories.cells[line * WIDTH]
        histories.cells[line * WIDTH] = 0
    else:
        line = histories.used_lines[0]
        histories.used_lines[0] += lines
    return int(line)


@inlined
def _release(histories: Histories, line: int, lines: int) -> None:
    if lines:
        for cell in range(line * WIDTH, (line + lines) * WIDTH):
            histories.cells[cell] = 0
        histories.cells[line * WIDTH] = histories.released[lowest_bit(lines)]
        histories.released[lowest_bit(lines)] = line + 1


@inlined
def seen_by(histories: Histories, user: int) -> SeenSet:
    if user < 0:
        return SeenSet(histories.cells, 0, 0, False, 0, 0)
    blocks = histories.blocks
    first, lines = wide(blocks[user, SEEN_SET, FIRST_LINE]), wide(blocks[user, SEEN_SET, LINES])
    start, cells = blocks[user, BITMAP, FIRST_LINE] * WIDTH, blocks[user, BITMAP, LINES] * WIDTH
    return SeenSet(histories.cells, first, lines, blocks[user, OTHER, LINES] > 0, start, cells)


@inlined
def _line_start(seen: SeenSet, item: int, attempt: int) -> int:
    line = (item * 0x9E3779B1 >> 16) + attempt
    return wide((seen.first_line + (line & (seen.lines - 1))) * WIDTH)


@inlined
def _find(seen: SeenSet, item: int) -> int:
    """The cell of the set that holds the item, or the empty one where it would go."""
    cells, attempt = seen.cells, 0
    while True:
        start = _line_start(seen, item, attempt)
        found = matches(cells, start, item + 1) | matches(cells, start, -item - 1)
        found |= matches(cells, start, 0)  # lines fill from the left, so empty cells come last
        if found:
            return wide(start + lowest_bit(found))
        attempt += 1


@inlined
def _put(seen: SeenSet, item: int, value: int) -> int:
    """Returns what the item's cell held before."""
    if item >> 5 < seen.map_cells:
        seen.cells[seen.map_start + (item >> 5)] |= 1 << (item & 31)
    cell = _find(seen, item)
    before, seen.cells[cell] = seen.cells[cell], value
    return wide(before)


@inlined
def seen_bits(seen: SeenSet, first: int) -> int:
    """A bit for each of 64 items from a multiple of 64; all 0 where the bitmap has none."""
    if first >> 5 >= seen.map_cells:
        return 0
    cell = seen.map_start + (first >> 5)
    return wide(unsigned(seen.cells[cell])) | wide(seen.cells[cell + 1]) << 32


@inlined
def _renew_map(histories: Histories, user: int, lines: int) -> None:
    blocks = histories.blocks
    _release(histories, wide(blocks[user, BITMAP, FIRST_LINE]), wide(blocks[user, BITMAP, LINES]))
    blocks[user, BITMAP, FIRST_LINE], blocks[user, BITMAP, LINES] = (
        _allocate(histories, lines),
        lines,
    )


@inlined
def _double(histories: Histories, user: int, kind: int) -> None:
    blocks, cells = histories.blocks, histories.cells
    old, lines = wide(blocks[user, kind, FIRST_LINE]), wide(blocks[user, kind, LINES])
    new = _allocate(histories, max(1, 2 * lines))
    blocks[user, kind, FIRST_LINE], blocks[user, kind, LINES] = new, max(1, 2 * lines)
    if kind == SEEN_SET and 2 * lines >= _MAPPED_LINES:
        _renew_map(histories, user, 2 * lines // _LINES_A_MAP_LINE)
    for offset in range(lines * WIDTH):
        value = cells[old * WIDTH + offset]
        if kind != SEEN_SET:
            cells[new * WIDTH + offset] = value
        elif value:
            _put(seen_by(histories, user), abs(value) - 1, value)
    _release(histories, old, lines)


@inlined
def seen_state(seen: SeenSet, item: int) -> int:
    if seen.lines == 0:
        return UNSEEN
    start = _line_start(seen, item, 0)
    is_there = matches(seen.cells, start, item + 1) != 0
    if not seen.dislikes and is_there | (seen.cells[np.uint64(start + WIDTH - 1)] == 0):
        return wide(is_there)  # the usual case: one line settles it
    value = seen.cells[np.uint64(_find(seen, item))]
    return wide(SEEN * (value > 0) + DISLIKED * (value < 0))


@inlined
def positive_count(histories: Histories, user: int) -> int:
    return int(histories.blocks[user, POSITIVE, COUNT]) if user >= 0 else 0


@inlined
def entry_of(histories: Histories, user: int, kind: int, index: int) -> tuple[int, bool]:
    """The position of one of a user's events, and whether it is a repeat, or else a dislike."""
    entry = histories.cells[np.uint64(histories.blocks[user, kind, FIRST_LINE] * WIDTH + index)]
    return max(entry, -1 - entry), entry < 0


@inlined
def positive_event(histories: Histories, user: int, back: int) -> tuple[int, bool]:
    """The same for a positive event, counting back from 0."""
    return entry_of(histories, user, POSITIVE, histories.blocks[user, POSITIVE, COUNT] - 1 - back)


@inlined
def prefetch_ends(histories: Histories, user: int, item: int) -> None:
    """Start loading the user's latest events, and the item's place in their set."""
    count = positive_count(histories, user)
    if count:
        prefetch(histories.cells, histories.blocks[user, POSITIVE, FIRST_LINE] * WIDTH + count - 1)
        prefetch(histories.cells, _line_start(seen_by(histories, user), item, 0))


@inlined
def count_before(histories: Histories, user: int, kind: int, times: Array, position: int) -> int:
    """How many of a user's events of one kind come before an event that has just arrived."""
    low, high = 0, wide(histories.blocks[user, kind, COUNT])
    middle = high - 1  # most events are their user's latest
    while low < high:
        if times[entry_of(histories, user, kind, middle)[0]] <= times[position]:
            low = middle + 1
        else:
            high = middle
        middle = (low + high) // 2
    return wide(low)


@inlined
def is_overruled(
    histories: Histories, items: Array, times: Array, user: int, position: int, weight: float
) -> bool:
    """Whether the user has since changed their mind about the item of an event that came late."""
    item = wide(items[position])
    if seen_state(seen_by(histories, user), item) != (DISLIKED if weight > 0 else SEEN):
        return False
    kind = OTHER if weight > 0 else POSITIVE
    first = count_before(histories, user, kind, times, position)
    for index in range(first, histories.blocks[user, kind, COUNT]):
        later, is_marked = entry_of(histories, user, kind, index)
        if items[later] == item and (kind == POSITIVE or is_marked):
            return True
    return False


@inlined
def _insert(
    histories: Histories, user: int, kind: int, place: int, position: int, is_marked: bool
) -> None:
    blocks, cells = histories.blocks, histories.cells
    if blocks[user, kind, COUNT] == WIDTH * blocks[user, kind, LINES]:
        _double(histories, user, kind)
    start = blocks[user, kind, FIRST_LINE] * WIDTH
    for cell in range(start + blocks[user, kind, COUNT], start + place, -1):
        cells[np.uint64(cell)] = cells[np.uint64(cell - 1)]
    cells[start + place] = -1 - position if is_marked else position
    blocks[user, kind, COUNT] += 1


@outlined
def make_neutral(histories: Histories, times: Array, user: int, index: int) -> None:
    """Move one of a user's positive events to the others. Its item stays seen."""
    blocks, cells = histories.blocks, histories.cells
    position, _ = entry_of(histories, user, POSITIVE, index)
    start, last = blocks[user, POSITIVE, FIRST_LINE] * WIDTH, blocks[user, POSITIVE, COUNT] - 1
    for cell in range(start + index, start + last):
        cells[np.uint64(cell)] = cells[np.uint64(cell + 1)]
    cells[start + last], blocks[user, POSITIVE, COUNT] = 0, last
    place = count_before(histories, user, OTHER, times, wide(position))
    _insert(histories, user, OTHER, place, wide(position), False)


@inlined
def record(
    histories: Histories,
    items: Array,
    times: Array,
    user: int,
    position: int,
    weight: float,
    is_latest: bool,
) -> None:
    """Put an event in its place in time. The caller has checked `cells_needed`."""
    blocks = histories.blocks
    item, is_marked = wide(items[position]), weight < 0
    if weight != 0:
        if 4 * blocks[user, SEEN_SET, COUNT] >= 3 * WIDTH * blocks[user, SEEN_SET, LINES]:
            _double(histories, user, SEEN_SET)
        before = _put(seen_by(histories, user), item, item + 1 if weight > 0 else -item - 1)
        blocks[user, SEEN_SET, COUNT] += before == 0
        is_marked |= before > 0
    kind = POSITIVE if weight > 0 else OTHER
    place = wide(blocks[user, kind, COUNT])
    if not is_latest:
        place = count_before(histories, user, kind, times, position)
    _insert(histories, user, kind, place, position, is_marked)


@kernel
def drop_item(histories: Histories, items: Array, users: Array, item: int) -> None:
    """Take an item's events out of these users' lists. Its slot is in no list again."""
    for turn in range(len(users)):
        user = users[turn]
        for kind in (POSITIVE, OTHER):
            start, kept = histories.blocks[user, kind, FIRST_LINE] * WIDTH, 0
            for index in range(histories.blocks[user, kind, COUNT]):
                position, _ = entry_of(histories, user, kind, index)
                entry, histories.cells[start + index] = histories.cells[start + index], 0
                if items[position] != item:
                    histories.cells[start + kept] = entry
                    kept += 1
            histories.blocks[user, kind, COUNT] = kept


@inlined
def _drop_older(histories: Histories, times: Array, user: int, kind: int, before: float) -> int:
    start, count = (
        histories.blocks[user, kind, FIRST_LINE] * WIDTH,
        histories.blocks[user, kind, COUNT],
    )
    old = 0
    while old < count and times[entry_of(histories, user, kind, old)[0]] < before:
        old += 1
    for index in range(count if old else 0):
        later = index + old
        histories.cells[start + index] = histories.cells[start + later] if later < count else 0
    histories.blocks[user, kind, COUNT] -= old
    return old


@kernel
def drop_before(
    histories: Histories, items: Array, times: Array, first: int, stop: int, before: float
) -> None:
    """Take old events out of these users' lists. What is left says which items they have seen."""
    blocks = histories.blocks
    for user in range(first, stop):
        dropped = _drop_older(histories, times, user, wide(POSITIVE), before)
        if not dropped + _drop_older(histories, times, user, wide(OTHER), before):
            continue
        for kind in (SEEN_SET, BITMAP):
            start = blocks[user, kind, FIRST_LINE] * WIDTH
            for cell in range(start, start + blocks[user, kind, LINES] * WIDTH):
                histories.cells[cell] = 0
        blocks[user, SEEN_SET, COUNT] = 0
        for kind in (OTHER, POSITIVE):  # a dislike leaves no earlier event positive
            for index in range(blocks[user, kind, COUNT]):
                position, is_marked = entry_of(histories, user, kind, index)
                if kind == POSITIVE or is_marked:
                    item = wide(items[position])
                    value = item + 1 if kind == POSITIVE else -item - 1
                    blocks[user, SEEN_SET, COUNT] += (
                        _put(seen_by(histories, user), item, value) == 0
                    )


@kernel
def renumber(histories: Histories, first: int, stop: int, new_positions: Array) -> None:
    """Give the events of these users their new positions."""
    for user in range(first, stop):
        for kind in (POSITIVE, OTHER):
            start = histories.blocks[user, kind, FIRST_LINE] * WIDTH
            for index in range(histories.blocks[user, kind, COUNT]):
                position, is_marked = entry_of(histories, user, kind, index)
                position = new_positions[position]
                histories.cells[start + index] = -1 - position if is_marked else position


@kernel
def forget(histories: Histories, users: Array) -> None:
    blocks = histories.blocks
    for turn in range(len(users)):
        user = users[turn]
        for kind in range(blocks.shape[1]):
            _release(histories, blocks[user, kind, FIRST_LINE], blocks[user, kind, LINES])
            for field in range(3):
                blocks[user, kind, field] = 0


def _positions(histories: Histories, user: int, kind: int, most: int | None = None) -> Array:
    line, _, count = histories.blocks[user, kind].tolist()
    start = 0 if most is None else max(0, count - most)
    entries = histories.cells[line * WIDTH + start : line * WIDTH + count]
    return np.asarray(np.maximum(entries, -1 - entries))


def positions_of(histories: Histories, user: int, most: int | None = None) -> Array:
    """The positions of a user's events, or of the latest of each kind: the positive ones first."""
    return np.concatenate([_positions(histories, user, kind, most) for kind in (POSITIVE, OTHER)])


def event_count(histories: Histories, user: int) -> int:
    return int(histories.blocks[user, POSITIVE, COUNT] + histories.blocks[user, OTHER, COUNT])


def latest_positive(histories: Histories, user: int, most: int) -> Array:
    """The positions of a user's latest positive events, newest first."""
    return _positions(histories, user, POSITIVE, most)[::-1] if user >= 0 else np.zeros(0, np.int32)
