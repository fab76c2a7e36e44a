-- Lists the pauses in force, each as the message that would announce what is left of it.
local pauses, longest, most = KEYS[1], tonumber(ARGV[1]), ARGV[2]
if redis.call('TYPE', pauses).ok ~= 'zset' then return {} end
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local found = redis.call('ZREVRANGEBYSCORE', pauses, now + 2 * longest, now + 1, 'WITHSCORES', 'LIMIT', 0, most)
local messages = {}
for i = 1, #found, 2 do
  messages[#messages + 1] = string.format('%.0f %s', found[i + 1] - now, found[i])
end
return messages
