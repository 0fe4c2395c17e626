-- The algorithms of package engine, with times in microseconds. They work on one
-- entry at a time, the usage of a quota under one version of a rule, which is
-- held in the variables below. Redis runs the whole script afresh for each
-- request, and tables and closures are most of what a short run costs.
--
--                 at             level                used               extra
-- sliding window  newest run     calls in newest run  calls in all runs  older runs
-- fixed window    last charge                         calls in window
-- token bucket    last charge    tokens then          not idle before
-- leaky bucket    start of debt  calls owed from then                    PACE

local spread, pack, unpack, sub = unpack, struct.pack, struct.unpack, string.sub

-- Constants are in capitals, one to a line: script.go puts their values in their place.
local SLIDING = 0
local FIXED = 1
local BUCKET = 2
local EXACT_UP_TO = 100
local MAX_LAG = 100000
local LONGEST = 1576800000000000
local GRACE = 5000000 -- how long an idle entry is kept, so that an edit can still find it

-- The bits of an action.
local REFUSES = 1
local CHARGES = 2
local FORCED = 4
local PROVISIONAL = 8
local REFUND = 16
local EXTEND = 32

local PROVISIONAL_FOR = 1000000

-- A value is a HEADER and some entries. docs/cluster.md describes the fields.
local FORMAT = 1
local HEADER = '<BHddd' -- format, entries, last write, clock skew, provisional until
local ENTRY = '<c35dddddHc0' -- version, at, level, used, owned, keep, extra
local VERSION = '<BHdddd' -- algorithm, tie, interval, size, span, gap
local RUN = '<dd' -- time of the last call, calls
local RUN_BYTES = 16
local PACE = '<ddddd' -- last call, its lag, start of span, calls in that span and in the one before

local CLAIM = '<HBc35ddd' -- key, action, version, cost, age of the version, time waited or time of the charge to refund
local ANSWER = '<HHBdddd' -- calls admitted, calls that fit, provisional, remaining, grows in, retry in, now

local algorithm, size, span, gap, noise
local at, level, used, extra
local now -- never before a time that the entry holds

local function use(version)
  local _
  algorithm, _, _, size, span, gap = unpack(VERSION, version)
  noise = gap < 0.01 and gap / 1000 or 0.00001
end

local function timeFor(calls)
  local time = calls * gap - noise
  return time < LONGEST and time + -time % 1 or LONGEST
end

-- Returns a pace's record, with its counts moved on to the span that holds now.
local function pace()
  if extra == '' then return 0, 0, now, 0, 0 end
  local last, lag, start, current, previous = unpack(PACE, extra)
  if now - start >= 2 * span then return last, lag, now, 0, 0 end
  if now - start >= span then return last, lag, start + span, 0, current end
  return last, lag, start, current, previous
end

-- Returns the unused part of the size, which is negative in an overdrawn
-- window, and drops what has left a window.
local function headroom()
  if algorithm == SLIDING then
    local edge, from = now - span, 1
    if at <= edge then level, used, extra = 0, 0, '' end
    while from < #extra do
      local last, calls = unpack(RUN, extra, from)
      if last > edge then break end
      used, from = used - calls, from + RUN_BYTES
    end
    if from > 1 then extra = sub(extra, from) end
    return size - used
  elseif algorithm == FIXED then
    if at < now - now % span then used = 0 end
    return size - used
  elseif algorithm == BUCKET then
    local tokens = level + (now - at + noise) / gap
    return tokens < size and tokens - tokens % 1 or size
  end
  local last, _, _, current, previous = pace()
  return now - last >= span and size or size - current - previous
end

-- Returns the time until a cost fits that does not fit now. Call headroom first.
local function waitFor(cost)
  if algorithm == SLIDING then
    local excess = used + cost - size
    for from = 1, #extra, RUN_BYTES do
      local last, calls = unpack(RUN, extra, from)
      excess = excess - calls
      if excess <= 0 then return last + span - now end
    end
    return at + span - now
  elseif algorithm == FIXED then
    return span - now % span
  elseif algorithm == BUCKET then
    local wait = at + timeFor(cost - level) - now
    return wait > 1 and wait or 1
  end
  return at + timeFor(level) - now
end

-- Reports whether a call now joins a sliding window's newest run. A small window
-- merges too once it is charged past its size, which keeps its runs few.
local function merges()
  return at == now or (size > EXACT_UP_TO or used >= size) and now - now % ((span - span % EXACT_UP_TO) / EXACT_UP_TO) <= at
end

-- Records a cost, whether or not it fits. Call headroom first. Waited is nil for
-- a call that another version admitted: a pace lets those run up no debt.
local function charge(cost, waited)
  if algorithm == SLIDING then
    if level > 0 and not merges() then extra, level = extra .. pack(RUN, at, level), 0 end
    at, level, used = now, level + cost, used + cost
  elseif algorithm == FIXED then
    at, used = now, used + cost
  elseif algorithm == BUCKET then
    local tokens = level + (now - at) / gap
    at, level = now, (tokens < size and tokens or size) - cost
    if level < -noise / gap then level = -noise / gap end
  else
    local last, lag, start, current, previous = pace()
    if waited then
      -- A caller who was woken late makes its next call late too, so the lag carries over.
      local from = now - math.min(waited, MAX_LAG)
      if lag > 0 and now - last <= lag + 1000 then from = math.min(from, now - lag) end
      local whole = math.floor(level * gap)
      if from > at + timeFor(level) then
        at, level = from, 0
      elseif at + whole <= now then
        at, level = at + whole, level - whole / gap
      end
      lag, level = level * gap < 1 and now - at or 0, level + cost
    else
      at, level, lag = now, math.max(cost, level - (now - at) / gap), 0
    end
    extra = pack(PACE, now, lag, start, current + cost, previous)
  end
end

-- Returns the time from which the entry equals a fresh one.
local function idleAt()
  if algorithm == SLIDING then
    return used > 0 and at + span or at
  elseif algorithm == FIXED then
    return used > 0 and at - at % span + span or at
  elseif algorithm == BUCKET then
    local full = at + timeFor(size - level)
    return full > used and full or used
  end
  return level > 0 and at + math.max(timeFor(level), span) or at
end

-- Returns how many of some equal calls fit.
local function fitting(repeats, action, cost)
  local fit = 0
  if algorithm <= BUCKET then
    local left = headroom()
    if left >= cost then fit = (left - left % cost) / cost end
  elseif waitFor() <= 0 then
    fit = 1
  end
  if fit > repeats or action % PROVISIONAL >= FORCED or fit > 0 and action % FORCED < CHARGES then return repeats end
  return fit
end

-- Call fitting first.
local function answer(admitted, fit, cost, provisionalUntil)
  local remaining, grows, retry = 0, 0, 0
  if algorithm <= BUCKET then
    remaining = algorithm < BUCKET and size - used or headroom()
    if remaining < 0 then remaining = 0 end
    if remaining < size then grows = waitFor(remaining + 1) end
    if remaining < cost then retry = waitFor(cost) end
  else
    retry = math.max(0, waitFor())
    remaining, grows = retry > 0 and 0 or 1, retry
  end
  return pack(ANSWER, admitted, fit, provisionalUntil > now and 1 or 0, remaining, grows, retry, now)
end
