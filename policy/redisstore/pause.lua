-- Keeps a pause for those who come later, and publishes it. Times are milliseconds.
local pauses = KEYS[1]
local length, longest, most = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local ends = now + math.min(length, longest)

if redis.call('TYPE', pauses).ok ~= 'zset' then redis.call('DEL', pauses) end
redis.call('ZREMRANGEBYSCORE', pauses, '-inf', now)
redis.call('ZREMRANGEBYSCORE', pauses, now + 2 * longest, '+inf')
for i = 4, #ARGV do
  if (tonumber(redis.call('ZSCORE', pauses, ARGV[i]) or 0) or 0) < ends then
    redis.call('ZADD', pauses, ends, ARGV[i])
  end
end
redis.call('ZREMRANGEBYRANK', pauses, 0, -most - 1)
redis.call('PEXPIRE', pauses, longest)
return redis.call('PUBLISH', pauses, ARGV[1] .. ' ' .. table.concat(ARGV, ' ', 4))
