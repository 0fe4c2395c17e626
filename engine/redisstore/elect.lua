-- Decides whether instance ARGV[1], which made an edit ARGV[2] milliseconds ago,
-- scans for it. KEYS[1] names the instance that began the last scan, and is set
-- for ARGV[3] milliseconds, so its remaining life tells when that was. Scans
-- begin at least ARGV[4] milliseconds apart.

local instance, sinceEdit, lease, pause = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local scanner = redis.call('GET', KEYS[1])
-- An instance that finds itself has lost the reply, failed in its scan, or edited again.
if scanner and scanner ~= instance then
  local sinceScan = lease - redis.call('PTTL', KEYS[1])
  if sinceScan < sinceEdit then return 'covered' end
  if sinceScan < pause then return 'later' end
end
redis.call('SET', KEYS[1], instance, 'PX', ARGV[3])
return 'elected'
