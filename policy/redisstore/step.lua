-- Applies one policy.Step. Times are microseconds on this server's clock.
local record, members = KEYS[1], KEYS[2]
local member, epoch, note, newEpoch, expiry = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local leaseTime, noteAge = tonumber(ARGV[6]), tonumber(ARGV[7])
local used, known, inFlight, held = tonumber(ARGV[8]), tonumber(ARGV[9]), tonumber(ARGV[10]), tonumber(ARGV[11])
local want, least, ceiling = tonumber(ARGV[12]), tonumber(ARGV[13]), tonumber(ARGV[14])

local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- Redis would cut a number in a reply to an integer, and tostring keeps only 14 digits.
local function text(n) return string.format('%.17g', n) end

-- Reads count finite numbers from a field, or returns nil.
local function numbers(field, count)
  local list = {}
  for word in string.gmatch(field or '', '%S+') do
    local n = tonumber(word)
    if not n or n - n ~= 0 then return nil end
    list[#list + 1] = n
  end
  if #list == count then return list end
end

-- Returns the record without its lapsed entries, or nil if any part of it is missing or unreadable.
local function load()
  if redis.call('TYPE', record).ok ~= 'hash' or redis.call('TYPE', members).ok ~= 'zset' then return nil end
  local fields = redis.call('HMGET', record, 'epoch', 'note', 'totals', 'm:' .. member)
  local n, count = numbers(fields[3], 8), redis.call('ZCARD', members)
  if not (fields[1] and fields[1] ~= '' and fields[2] and n) or redis.call('HLEN', record) ~= count + 3 then return nil end
  local r = {
    epoch = fields[1], note = fields[2], count = count,
    at = n[1], used = n[2], inFlight = n[3], held = n[4], ceiling = n[5], ceilingAt = n[6], noteTotal = n[7], noteAt = n[8],
  }
  -- A failover can set the clock back. Times far ahead would hold leases and block notes.
  if r.at > now + leaseTime or r.ceilingAt > r.at or r.noteAt > r.at then return nil end
  now = math.max(now, r.at)

  for _, name in ipairs(redis.call('ZRANGEBYSCORE', members, '-inf', text(now - leaseTime - 1))) do
    local entry = numbers(redis.call('HGET', record, 'm:' .. name), 3)
    if not entry then return nil end
    r.inFlight, r.held, r.count = r.inFlight - entry[2], r.held - entry[3], r.count - 1
    redis.call('HDEL', record, 'm:' .. name)
    redis.call('ZREM', members, name)
    if name == member then fields[4] = false end
  end
  if fields[4] then
    r.entry = numbers(fields[4], 3)
    if not r.entry then return nil end
  end
  return r
end

local r = load()
if not r then
  redis.call('DEL', record, members)
  r = {epoch = newEpoch, note = '', count = 0, used = 0, inFlight = 0, held = 0, ceiling = 0, ceilingAt = 0, noteTotal = 0, noteAt = 0}
end

local entry = r.entry or {known, 0, 0}
r.count = r.count + redis.call('ZADD', members, text(now), member)
r.used = r.used + (used - entry[1])
if r.count == 1 then
  -- With no other entry, the rounding left by those that have gone can be dropped.
  r.inFlight, r.held = inFlight, held
else
  r.inFlight, r.held = math.max(0, r.inFlight + (inFlight - entry[2])), math.max(0, r.held + (held - entry[3]))
end

local granted = 0
if epoch == r.epoch then
  if note ~= '' and now - noteAge >= r.noteAt then
    r.note, r.noteAt, r.noteTotal = note, now - noteAge, r.used + r.held
  end
  local offer = math.min(want, ceiling - r.used - r.held)
  if offer > 0 and offer >= least then
    granted, r.held, r.ceiling, r.ceilingAt = offer, r.held + offer, ceiling, now
  end
end

local totals = {text(now), text(r.used), text(r.inFlight), text(r.held), text(r.ceiling), text(r.ceilingAt), text(r.noteTotal), text(r.noteAt)}
totals = table.concat(totals, ' ')
redis.call('HSET', record, 'epoch', r.epoch, 'note', r.note, 'totals', totals,
  'm:' .. member, text(used) .. ' ' .. text(inFlight) .. ' ' .. text(held + granted))
redis.call('PEXPIRE', record, expiry)
redis.call('PEXPIRE', members, expiry)
return {r.epoch, r.note, totals .. ' ' .. text(granted) .. ' ' .. text(r.count)}
