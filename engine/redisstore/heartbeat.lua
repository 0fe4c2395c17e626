-- Renews the lease of instance ARGV[1], for ARGV[2] milliseconds, in the sorted
-- set KEYS[1]. Returns the live instances, and 1 if this one was not among them.

local time = redis.call('TIME')
local now, lease = time[1] * 1000 + math.floor(time[2] / 1000), tonumber(ARGV[2])
local ends = string.format('%d', now + lease)

local joined = redis.call('ZADD', KEYS[1], ends, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now))
-- A lease that ends later than a new one was granted before the clock stepped back.
redis.call('ZREMRANGEBYSCORE', KEYS[1], string.format('%d', now + 2 * lease), '+inf')
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return { redis.call('ZCARD', KEYS[1]), joined }
