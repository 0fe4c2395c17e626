-- Decides whether instance ARGV[1], which made an edit ARGV[2] milliseconds ago,
-- scans for it. The hash KEYS[1] tells of the scans so far, and lasts for ARGV[3]
-- milliseconds unless a scan renews it. Scans begin at least ARGV[4] milliseconds
-- apart. Returns the time at which this one begins, 0 for "ask again", or -1 if
-- none is needed.

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local edited = now - ARGV[2]
local scanner, began, finished = unpack(redis.call('HMGET', KEYS[1], 'scanner', 'began', 'finished'))

-- Only a scan that began after the edit finds every key that this instance wrote before it.
if finished and tonumber(finished) > edited then return -1 end
-- An instance that finds itself has lost the reply, or has edited again.
if scanner and scanner ~= ARGV[1] and (tonumber(began) > edited or now - began < tonumber(ARGV[4])) then return 0 end

redis.call('HSET', KEYS[1], 'scanner', ARGV[1], 'began', string.format('%d', now))
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return now
