-- A quota is one Redis string: a header, then an entry for each version of the
-- rule that is in use. docs/cluster.md describes the fields.

local FORMAT = 1
local HEADER = '<Bddd' -- format, last write, clock skew, provisional until
local VERSION = '<BHdddd' -- algorithm, tie, interval, size, span, gap
local ENTRY = '<c35dddddHc0' -- version, at, level, used, owned, keep, extra
local GRACE = 5000000 -- how long an idle entry is kept, so that an edit can still find it
local MAX_ORPHANS = 4

local specs = {}
local function specOf(version)
  local algorithm, tie, interval, size, span, gap = unpack(VERSION, version)
  local spec = {
    version = version, algorithm = algorithm, tie = tie, interval = interval, size = size, span = span,
    gap = gap, noise = min(0.00001, gap / 1000), slice = max(1, floor(span / EXACT_UP_TO)),
  }
  specs[version] = spec
  return spec
end

local function newQuota(now)
  return { false, now = now, skew = 0, provisional = 0, dirty = false }
end

-- Raises an error on a value that is not in this format.
local function decode(value, now)
  local format, written, skew, provisional, from = unpack(HEADER, value)
  if format ~= FORMAT then error('format') end
  -- When Redis's clock steps back, the quota's own clock goes on from where it stood.
  local stepped = now + skew < written
  if stepped then skew = written - now end
  local quota, n = { false, now = now + skew, skew = skew, provisional = provisional, dirty = stepped }, 0
  while from <= #value do
    local version, at, level, used, owned, keep, extra
    version, at, level, used, owned, keep, extra, from = unpack(ENTRY, value, from)
    n = n + 1
    quota[n] = newEntry(specs[version] or specOf(version), at, level, used, extra, owned, keep)
  end
  return quota
end

local function store(key, quota)
  local now = quota.now
  local value, keep = pack(HEADER, FORMAT, now, quota.skew, quota.provisional), now + 1000
  for i = 1, #quota do
    local e = quota[i]
    if e and e.keep > now then
      value = value .. pack(ENTRY, e.spec.version, e.at, e.level, e.used, e.owned, e.keep, #e.extra, e.extra)
      if e.keep > keep then keep = e.keep end
    end
  end
  redis.call('SET', key, value, 'PX', string.format('%d', (keep - now) / 1000 + 1))
end

-- Marks an entry as just used by its own version of the rule.
local function own(quota, e)
  if e.owned < quota.now then e.owned = quota.now end
  e.keep, quota.dirty = idleAt(e) + GRACE, true
end

local function samePlace(a, b)
  return a.interval == b.interval and a.tie == b.tie
end

-- Ranks the rules that one edit removed: a window takes over from the longest,
-- which remembers most, and a bucket from the most alike.
local function distance(old, spec)
  if samePlace(old, spec) then return -math.huge end
  return spec.algorithm < BUCKET and -old.interval or math.abs(math.log(old.interval / spec.interval))
end

-- Returns the entry that a new version takes over from: of the orphans, which no
-- claim of this call uses, the one used last. An orphan in the place of another
-- claim belongs to that claim.
local function predecessor(quota, spec, call, claims, count)
  local best
  for i = 1, #quota do
    local e = quota[i]
    local free = e and e.call ~= call
    if free and not samePlace(e.spec, spec) then
      for j = 1, count do
        if claims[j].quota == quota and samePlace(claims[j].spec, e.spec) then free = false end
      end
    end
    if free and (not best or e.owned > best.owned or
        e.owned == best.owned and distance(e.spec, spec) < distance(best.spec, spec)) then
      best = e
    end
  end
  return best
end

-- Gives a claim of the call an entry for a version that the quota has not seen.
local function addEntry(quota, claim, call, claims, count)
  if not quota[1] then
    quota[1] = freshEntry(claim.spec, quota.now)
    return quota[1]
  end
  local old = predecessor(quota, claim.spec, call, claims, count)
  local e = old and convert(old, claim.spec, quota.now - claim.age) or freshEntry(claim.spec, quota.now)
  if old then
    e.owned = old.owned + 1 -- later than old, even within one microsecond
    own(quota, e)
  end

  local orphans, oldest = 0, nil
  for i = 1, #quota do
    if quota[i].call ~= call then
      orphans = orphans + 1
      if not oldest or quota[i].owned < quota[oldest].owned then oldest = i end
    end
  end
  quota[orphans > MAX_ORPHANS + count and oldest or #quota + 1] = e
  return e
end
