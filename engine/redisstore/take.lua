-- Judges the calls packed in ARGV[1], in order, against the quotas in KEYS, and
-- returns their answers packed in one string. wire.go writes and reads both.

local CALL = '<HH' -- repeats, claims; the claims follow
local SOLE, SOLE_BYTES = '<Bdddc35dddddH', 102 -- a HEADER and one ENTRY, up to its extra

local redisCall, keys, request = redis.call, KEYS, ARGV[1]
local time = redisCall('TIME')
local clock = time[1] * 1000000 + time[2]
local values, lives = redisCall('MGET', spread(keys)), {}

local answers, from, inUse, general = {}, 1, nil, nil
while from <= #request do
  local repeats, count, first = unpack(CALL, request, from)
  local key, action, version, cost, _, waited, rest = unpack(CLAIM, request, first)

  -- Most calls have one claim, on a quota that is fresh or knows only that version.
  local simple, value, skew, provisional, owned = count == 1 and action < REFUND, values[key], 0, 0, 0
  if simple and version ~= inUse then
    use(version)
    inUse = version
  end
  if simple and not value then
    now, at, level, used, extra = clock, clock, algorithm == BUCKET and size or 0, 0, ''
  elseif simple and #value >= SOLE_BYTES then
    local format, written, stored, bytes
    format, written, skew, provisional, stored, at, level, used, owned, _, bytes = unpack(SOLE, value)
    now, extra = clock + skew, bytes > 0 and sub(value, SOLE_BYTES + 1) or ''
    simple = format == FORMAT and stored == version and #value == SOLE_BYTES + bytes and written <= now
  else
    simple = false
  end

  if simple then
    local fit = fitting(repeats, action, cost)
    if fit > 0 and action % FORCED >= CHARGES then
      charge(cost * fit, waited)
      if action >= PROVISIONAL then provisional = now + PROVISIONAL_FOR end
      local keep = idleAt() + GRACE
      values[key] = pack(SOLE, FORMAT, now, skew, provisional, version, at, level, used, owned > now and owned or now, keep, #extra) .. extra
      lives[key] = keep - now
    end
    answers[#answers + 1], from = answer(action % CHARGES == REFUSES and fit or repeats, fit, cost, provisional), rest
  else
    general, inUse = general or generalJudge(request, clock, values, lives), nil
    answers[#answers + 1], from = general(repeats, count, first)
  end
end

for key = 1, #keys do
  if lives[key] then redisCall('SET', keys[key], values[key], 'PX', string.format('%d', lives[key] / 1000 + 1)) end
end
return #answers == 1 and answers[1] or table.concat(answers)
