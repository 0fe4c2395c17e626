-- Makes the quota KEYS[1] last for at least ARGV[1] milliseconds, and marks it with
-- the time of the edit, ARGV[2] microseconds ago. An earlier mark stays.

local value = redis.call('GET', KEYS[1])
if not value then return 0 end
-- PEXPIRE's own GT option needs Redis 7.
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end

local unmarked, skew = pcall(function()
  local format, entries, _, skew, _, from = struct.unpack(HEADER, value)
  for _ = 1, entries do from = select(8, struct.unpack(ENTRY, value, from)) end
  assert(format == FORMAT and from > #value)
  return skew
end)
if unmarked then
  local time = redis.call('TIME')
  redis.call('APPEND', KEYS[1], struct.pack(MARK, time[1] * 1000000 + time[2] + skew - ARGV[2]))
end
return 0
