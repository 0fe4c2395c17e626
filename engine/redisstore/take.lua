-- Judges the calls packed in ARGV[1], in order, against the quotas in KEYS, and
-- returns their answers packed in one string. wire.go writes and reads both.

local CALL = '<HHHBc35ddd' -- repeats, claims, and the first CLAIM; the others follow
local CALL_BYTES = 66
local FIRST_CLAIM = 4 -- its offset
local SOLE = '<BHdddc35dddddH' -- a HEADER and one ENTRY, up to its extra
local SOLE_BYTES = 104
local HEAD_BYTES = 152 -- of a SOLE and three runs, which is more than a pace needs
local HEAD_END = '151' -- the offset of its last byte

local redisCall, keys, request = redis.call, KEYS, ARGV[1]
local time = redisCall('TIME')
local clock = time[1] * 1000000 + time[2]

-- Most calls under a busy sliding window only add to its newest run. A request of
-- one claim therefore starts from the head of its value, and may write only that.
local values, lives, headOnly = nil, { false }, #request == CALL_BYTES
if headOnly then
  local head = redis.pcall('GETRANGE', keys[1], '0', HEAD_END)
  values = { #head > 0 and head }
  headOnly = #head == HEAD_BYTES
else
  values = redisCall('MGET', spread(keys))
end

local answers, answered, from, inUse, general = { '' }, 0, 1, nil, nil
while from <= #request do
  local repeats, count, key, action, version, cost, _, waited, rest = unpack(CALL, request, from)

  -- Most calls have one claim, on a quota that is fresh or knows only that version.
  local simple, value = count == 1 and action < REFUND, values[key]
  local skew, provisional, owned, keep, unread = 0, 0, 0, 0, 0
  if simple and version ~= inUse then
    use(version)
    inUse = version
  end
  if simple and not value then
    now, at, level, used, extra = clock, clock, algorithm == BUCKET and size or 0, 0, ''
  elseif simple and #value >= SOLE_BYTES then
    local format, entries, written, stored, bytes
    format, entries, written, skew, provisional, stored, at, level, used, owned, keep, bytes = unpack(SOLE, value)
    now, extra = clock + skew, bytes > 0 and sub(value, SOLE_BYTES + 1) or ''
    unread = bytes - #extra
    simple = format == FORMAT and entries == 1 and stored == version and written <= now and (headOnly or unread == 0)
  else
    simple = false
  end

  if headOnly and not (simple and algorithm == SLIDING and used + cost * (repeats + 1) <= size and merges() and
      unpack(RUN, extra) > now - span and now + span < keep - GRACE / 2) then
    values[1], headOnly = redisCall('GET', keys[1]), false -- and the call is judged again
  elseif simple then
    local fit = fitting(repeats, action, cost)
    if fit > 0 and action % FORCED >= CHARGES then
      charge(cost * fit, waited)
      if action >= PROVISIONAL then provisional = now + PROVISIONAL_FOR end
      if not headOnly then keep = idleAt() + GRACE end
      value = pack(SOLE, FORMAT, 1, now, skew, provisional, version, at, level, used, owned > now and owned or now, keep, #extra + unread)
      if headOnly then
        redisCall('SETRANGE', keys[1], '0', value)
      else
        values[key], lives[key] = value .. extra, keep - now
      end
    end
    answered = answered + 1
    answers[answered], from = answer(action % CHARGES == REFUSES and fit or repeats, fit, cost, provisional), rest
  else
    general, inUse = general or generalJudge(request, clock, values, lives), nil
    answered = answered + 1
    answers[answered], from = general(repeats, count, from + FIRST_CLAIM)
  end
end

for key = 1, #keys do
  if lives[key] then redisCall('SET', keys[key], values[key], 'PX', string.format('%d', lives[key] / 1000 + 1)) end
end
return answered == 1 and answers[1] or table.concat(answers)
