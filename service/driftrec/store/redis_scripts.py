"""The steps that Redis must take atomically.

Every script but the last gets the same keys: the state (a hash of the format, the head and the
index), the log (a stream), the lease, the pause, which holds off appends for as long as it exists,
and the roll call, by which a process that starts learns whether others are running.
"""

from driftrec.store.base import FORMAT

KEY_NAMES = ("state", "log", "lease", "pause", "roll")

# Every command that the store needs, each in a form that leaves nothing behind in the key "?".
COMMANDS = (
    *("INFO server", "TIME", "MULTI", "EXEC", "WAIT 0 1", "EVAL return 1 ?", "GET ?", "EXISTS ?"),
    *("SET ? 1 XX", "PTTL ?", "PEXPIRE ? 1", "PERSIST ?", "HGET ? a", "HMGET ? a", "HLEN ?"),
    *("XADD ? NOMKSTREAM * a 1", "XRANGE ? - +", "XREAD STREAMS ? 0", "XTRIM ? MINID 1"),
    *("HGETALL ?", "HSET ? a 1", "HDEL ? a", "DEL ?", "UNLINK ?"),
)

# A Redis that has restarted, failed over or been emptied may have lost entries. An append would
# then fork the log, so appends pause this long for a replica that holds more to say so.
PAUSE_MS = 1_500
LEASE_MS = 4_000
ROLL_MS = 2_000  # four times as long as a running process goes without asking for the status

_KEYS = "local state, log, lease, pause, roll = unpack(KEYS)"

# ARGV starts with the server's run id and free bytes: Redis Cloud allows no INFO in a script.
_LOOK = f"""{_KEYS}
if redis.call('HGET', state, 'server') ~= ARGV[1] then
    -- pcall, since a full Redis refuses these and must still be readable
    if redis.call('PTTL', pause) < {PAUSE_MS} then
        redis.pcall('SET', pause, 1, 'PX', {PAUSE_MS})
    end
    redis.pcall('HSET', state, 'server', ARGV[1])
end
local paused = redis.call('EXISTS', pause)
"""

_HEAD = """
local head = redis.call('HMGET', state, 'sequence', 'stamp')
local sequence, stamp = tonumber(head[1] or 0), tonumber(head[2] or 0)
local function digits(number) return string.format('%.0f', number) end
"""

STATUS = f"""{_LOOK}{_HEAD}
local has_joined = ARGV[3] == '1'
if has_joined and redis.call('GET', roll) == 'called' then
    redis.pcall('SET', roll, 'answered', 'KEEPTTL')
end
local stored = redis.call('HMGET', state, 'format', 'index')
return {{tonumber(stored[1] or 0), sequence, stamp, stored[2] or '{{}}', paused}}
"""

APPEND = f"""{_LOOK}{_HEAD}
local payload, padding = ARGV[3], ARGV[4]
local after, after_stamp, reserve = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
if paused == 1 then return {{'paused', 0, 0}} end
if sequence < after or stamp < after_stamp or (after == 0 and sequence > 0) then
    return {{'moved', 0, 0}}
end
if after < tonumber(redis.call('HGET', state, 'barrier') or 0) then return {{'stale', 0, 0}} end

-- A snapshot under way is filling its part of the reserve.
if redis.call('EXISTS', lease) == 1 then reserve = reserve - tonumber(ARGV[8]) end
if tonumber(ARGV[2]) < reserve then return {{'full', tonumber(ARGV[2]), 0}} end

local time = redis.call('TIME')
local now = math.max(time[1] * 1000000 + time[2], stamp + 1)
redis.call('XADD', log, digits(sequence + 1) .. '-0',
    'stamp', digits(now), 'previous', digits(stamp), 'payload', payload, 'padding', padding)
redis.call('HSET', state,
    'format', {FORMAT}, 'sequence', digits(sequence + 1), 'stamp', digits(now))
if ARGV[9] == '1' then redis.call('HSET', state, 'barrier', digits(sequence + 1)) end
return {{'stored', sequence + 1, now}}
"""

# The lease holds "rank:owner". The rank is 0, or the sequence of the state being restored.
CLAIM = f"""{_KEYS}
local function rank(claim) return tonumber(claim:match('%d+')) end
local claim, renewing, held = ARGV[1], ARGV[2] == '1', redis.call('GET', lease)
if held ~= claim and (renewing or (held and rank(held) >= rank(claim))) then return 0 end
redis.call('SET', lease, claim, 'PX', {LEASE_MS})
if rank(claim) > 0 then redis.call('SET', pause, 1, 'PX', {LEASE_MS}) end
return 1
"""

RELEASE = f"""{_KEYS}
if redis.call('GET', lease) == ARGV[1] then
    redis.call('DEL', lease)
    redis.call('PEXPIRE', pause, {PAUSE_MS})
end
"""

# KEYS goes on with the new snapshot, and then those to delete.
PUBLISH = f"""{_KEYS}{_HEAD}
local claim, index, chunks, floor, restart = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5] == '1'
local at, at_stamp = ARGV[6], ARGV[7]
if redis.call('GET', lease) ~= claim then return 'its lease was lost' end
if redis.call('HLEN', KEYS[6]) ~= tonumber(chunks) then return 'Redis lost part of it' end

if restart then
    redis.call('UNLINK', log)
    redis.call('HSET', state, 'format', {FORMAT}, 'sequence', at, 'stamp', at_stamp, 'barrier', at)
elseif at_stamp ~= digits(stamp) then
    local following = redis.call('XRANGE', log, digits(at + 1), digits(at + 1))[1]
    if not following or following[2][4] ~= at_stamp then return 'the log has moved from it' end
end
redis.call('HSET', state, 'index', index)
redis.call('PERSIST', KEYS[6])
redis.call('XTRIM', log, 'MINID', digits(floor + 1))
for old = 7, #KEYS do redis.call('UNLINK', KEYS[old]) end
"""

# The key is a bucket of parked users, whose field '' holds its round. ARGV has the round that it
# must have, the new round, and then each id and its value.
WRITE_USERS = """
local held = tonumber(redis.call('HGET', KEYS[1], '') or 0)
if held < tonumber(ARGV[1]) then return 0 end
if held > tonumber(ARGV[2]) then return 1 end
for at = 3, #ARGV, 2 do
    if ARGV[at + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[at])
    else redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1]) end
end
redis.call('HSET', KEYS[1], '', ARGV[2])
return 1
"""
