-- The algorithms of package engine, with times in microseconds. Each function
-- takes an entry, the usage of a quota under one version of a rule, and a time
-- that is not before any the entry holds.
--
--                 at             level                used               extra
-- sliding window  newest run     calls in newest run  calls in all runs  older runs
-- fixed window    last charge                         calls in window
-- token bucket    last charge    tokens then          not idle before
-- leaky bucket    start of debt  calls owed from then                    PACE

local spread = unpack
local pack, unpack, sub = struct.pack, struct.unpack, string.sub
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max

local SLIDING, FIXED, BUCKET = 0, 1, 2
local EXACT_UP_TO, MAX_LAG, LONGEST = 100, 100000, 1576800000000000
local RUN, RUN_BYTES = '<dd', 16 -- time of the last call, calls
local PACE = '<ddddd' -- last call, its lag, start of span, calls in that span and in the one before

local function timeFor(spec, calls)
  local time = ceil(calls * spec.gap - spec.noise)
  return time < LONGEST and time or LONGEST
end

-- Returns a pace's record, with its counts moved on to the span that holds now.
local function paceAt(e, now)
  if e.extra == '' then return 0, 0, now, 0, 0 end
  local last, lag, start, current, previous = unpack(PACE, e.extra)
  local span = e.spec.span
  if now - start >= 2 * span then return last, lag, now, 0, 0 end
  if now - start >= span then return last, lag, start + span, 0, current end
  return last, lag, start, current, previous
end

-- Returns the unused part of the size, which is negative in an overdrawn
-- window, and drops what has left a window.
local function headroom(e, now)
  local spec = e.spec
  local algorithm = spec.algorithm
  if algorithm == SLIDING then
    local edge, runs = now - spec.span, e.extra
    if e.at <= edge then
      e.level, e.used, e.extra = 0, 0, ''
    else
      local from = 1
      while from < #runs do
        local last, calls = unpack(RUN, runs, from)
        if last > edge then break end
        e.used, from = e.used - calls, from + RUN_BYTES
      end
      if from > 1 then e.extra = sub(runs, from) end
    end
    return spec.size - e.used
  elseif algorithm == FIXED then
    if e.at < now - now % spec.span then e.used = 0 end
    return spec.size - e.used
  elseif algorithm == BUCKET then
    local tokens = floor(e.level + (now - e.at + spec.noise) / spec.gap)
    return tokens < spec.size and tokens or spec.size
  end
  local last, _, _, current, previous = paceAt(e, now)
  return now - last >= spec.span and spec.size or spec.size - current - previous
end

-- Returns the time at which a cost fits that does not fit now. Call headroom first.
local function dueAt(e, now, cost)
  local spec = e.spec
  local algorithm = spec.algorithm
  if algorithm == SLIDING then
    local excess, runs = e.used + cost - spec.size, e.extra
    for from = 1, #runs, RUN_BYTES do
      local last, calls = unpack(RUN, runs, from)
      excess = excess - calls
      if excess <= 0 then return last + spec.span end
    end
    return e.at + spec.span
  elseif algorithm == FIXED then
    return now - now % spec.span + spec.span
  elseif algorithm == BUCKET then
    return max(now + 1, e.at + timeFor(spec, cost - e.level))
  end
  return e.at + timeFor(spec, e.level)
end

local function chargePace(e, now, cost, waited)
  local spec = e.spec
  local last, lag, start, current, previous = paceAt(e, now)
  if waited then
    -- A caller who was woken late makes its next call late too, so the lag carries over.
    local from = now - min(waited, MAX_LAG)
    if lag > 0 and now - last <= lag + 1000 then from = min(from, now - lag) end
    local whole = floor(e.level * spec.gap)
    if from > e.at + timeFor(spec, e.level) then
      e.at, e.level = from, 0
    elseif e.at + whole <= now then
      e.at, e.level = e.at + whole, e.level - whole / spec.gap
    end
    lag = e.level * spec.gap < 1 and now - e.at or 0
    e.level = e.level + cost
  else
    e.at, e.level, lag = now, max(cost, e.level - (now - e.at) / spec.gap), 0
  end
  e.extra = pack(PACE, now, lag, start, current + cost, previous)
end

-- Records a cost, whether or not it fits. Call headroom first. Waited is nil for
-- a call that another version admitted: a pace lets those run up no debt.
local function charge(e, now, cost, waited)
  local spec = e.spec
  local algorithm = spec.algorithm
  if algorithm == SLIDING then
    local at = e.at
    if e.level > 0 and at ~= now then
      local slice = spec.slice
      if spec.size <= EXACT_UP_TO and e.used < spec.size or now - now % slice > at then
        e.extra, e.level = e.extra .. pack(RUN, at, e.level), 0
      end
    end
    e.at, e.level, e.used = now, e.level + cost, e.used + cost
  elseif algorithm == FIXED then
    e.at, e.used = now, e.used + cost
  elseif algorithm == BUCKET then
    local tokens = min(e.level + (now - e.at) / spec.gap, spec.size)
    e.at, e.level = now, max(tokens - cost, -spec.noise / spec.gap)
  else
    chargePace(e, now, cost, waited)
  end
end

-- Undoes a charge made at the given time, as far as time has not undone it.
local function refund(e, now, cost, charged)
  local spec = e.spec
  local algorithm = spec.algorithm
  headroom(e, now)
  if algorithm == SLIDING then
    if charged <= now - spec.span then return end
    local runs = e.extra
    for from = 1, #runs, RUN_BYTES do
      local last, calls = unpack(RUN, runs, from)
      if last >= charged then
        cost = min(cost, calls)
        local rest = calls > cost and pack(RUN, last, calls - cost) or ''
        e.extra, e.used = sub(runs, 1, from - 1) .. rest .. sub(runs, from + RUN_BYTES), e.used - cost
        return
      end
    end
    cost = min(cost, e.level)
    e.level, e.used = e.level - cost, e.used - cost
  elseif algorithm == FIXED then
    if charged >= now - now % spec.span then e.used = max(0, e.used - cost) end
  elseif algorithm == BUCKET then
    -- Without the charge, what the bucket earned before a later one might have spilled.
    e.level = min(spec.size, e.level + max(0, cost - (e.at - charged) / spec.gap))
  else
    local last, _, start, current, previous = paceAt(e, now)
    if last == charged then
      e.level, e.extra = max(0, e.level - cost), pack(PACE, last, 0, start, max(0, current - cost), previous)
    end
  end
end

-- Returns the time from which an entry equals a fresh one.
local function idleAt(e)
  local spec, at = e.spec, e.at
  local algorithm = spec.algorithm
  if algorithm == SLIDING then
    return e.used > 0 and at + spec.span or at
  elseif algorithm == FIXED then
    return e.used > 0 and at - at % spec.span + spec.span or at
  elseif algorithm == BUCKET then
    return max(e.used, at + timeFor(spec, spec.size - e.level))
  end
  return e.level > 0 and at + max(timeFor(spec, e.level), spec.span) or at
end

local function newEntry(spec, at, level, used, extra, owned, keep)
  return { spec = spec, at = at, level = level, used = used, extra = extra, owned = owned, keep = keep, call = 0 }
end

local function freshEntry(spec, now)
  return newEntry(spec, now, spec.algorithm == BUCKET and spec.size or 0, 0, '', 0, 0)
end

-- Returns a copy of old under spec, which came into force at the given time. A
-- window keeps what was used, a bucket what is available, and a pace the calls
-- it owes. A new algorithm starts from the smaller of the headroom and its size.
local function convert(old, spec, since)
  local now = max(old.at, since)
  if idleAt(old) <= now then return freshEntry(spec, now) end
  local e = newEntry(old.spec, old.at, old.level, old.used, old.extra, 0, 0)
  local left = max(0, min(headroom(e, now), spec.size))
  local algorithm, used = spec.algorithm, spec.size - left
  if algorithm ~= old.spec.algorithm then
    e = freshEntry(spec, now)
    if algorithm <= BUCKET then
      if used > 0 then charge(e, now, used) end
    elseif used > 0 then
      e.level, e.extra = left == 0 and 1 or 0, pack(PACE, now, 0, now, used, 0)
    end
  elseif algorithm == FIXED then
    e.at = now
  elseif algorithm == BUCKET then
    e.used = min(idleAt(old), now + spec.span)
    e.at, e.level = now, min(old.level + (now - old.at) / old.spec.gap, old.spec.size, spec.size)
  elseif algorithm ~= SLIDING then
    local last, _, start, current, previous = unpack(PACE, e.extra)
    e.at, e.level = now, max(0, old.level - (now - old.at) / old.spec.gap)
    e.extra = pack(PACE, last, 0, start, current, previous)
  end
  e.spec = spec
  return e
end
