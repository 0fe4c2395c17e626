local MAX_ORPHANS = 4

-- Returns a function that judges any call: one with several claims, a refund, or
-- one whose quota holds other versions of the rule. Those are orphans to the call.
local function generalJudge(request, clock, values, lives)
  local min, max = math.min, math.max

  local function enter(e)
    use(e.version)
    at, level, used, extra = e.at, e.level, e.used, e.extra
  end

  local function leave(e)
    e.at, e.level, e.used, e.extra = at, level, used, extra
  end

  local function refresh(version)
    use(version)
    at, level, used, extra = now, algorithm == BUCKET and size or 0, 0, ''
  end

  -- Raises an error on a value that is not in this format.
  local function decode(value)
    local format, entries, written, skew, provisional, from = unpack(HEADER, value)
    if format ~= FORMAT then error('another format') end
    -- When Redis's clock steps back, the quota's own clock goes on from where it stood.
    local quota = { skew = max(skew, written - clock), provisional = provisional, dirty = clock + skew < written }
    for i = 1, entries do
      local version, at, level, used, owned, keep, extra, rest = unpack(ENTRY, value, from)
      quota[i] = { version = version, at = at, level = level, used = used, owned = owned, keep = keep, extra = extra }
      from = rest
    end
    return quota
  end

  local function encode(quota)
    local time = clock + quota.skew
    local value, entries, life = '', 0, 0
    for _, e in ipairs(quota) do
      if e.keep > time then
        value = value .. pack(ENTRY, e.version, e.at, e.level, e.used, e.owned, e.keep, #e.extra, e.extra)
        entries, life = entries + 1, max(life, e.keep - time)
      end
    end
    return pack(HEADER, FORMAT, entries, time, quota.skew, quota.provisional) .. value, life
  end

  -- Undoes a charge made at the given time, as far as time has not undone it.
  local function refund(cost, charged)
    headroom()
    if algorithm == SLIDING then
      if charged <= now - span then return end
      for from = 1, #extra, RUN_BYTES do
        local last, calls = unpack(RUN, extra, from)
        if last >= charged then
          local rest = calls > cost and pack(RUN, last, calls - cost) or ''
          extra, used = sub(extra, 1, from - 1) .. rest .. sub(extra, from + RUN_BYTES), used - min(cost, calls)
          return
        end
      end
      cost = min(cost, level)
      level, used = level - cost, used - cost
    elseif algorithm == FIXED then
      if charged >= now - now % span then used = max(0, used - cost) end
    elseif algorithm == BUCKET then
      -- Without the charge, what the bucket earned before a later one might have spilled.
      level = min(size, level + max(0, cost - (at - charged) / gap))
    else
      local last, _, start, current, previous = pace()
      if last == charged then
        level, extra = max(0, level - cost), pack(PACE, last, 0, start, max(0, current - cost), previous)
      end
    end
  end

  -- Starts another algorithm from the old headroom. A larger window must count
  -- calls that were never made to do that, and they last no longer than the old span.
  local function switchAlgorithm(version)
    local left, oldSpan = max(0, headroom()), span
    local made = size - left
    refresh(version)
    local spent = size - min(left, size)
    if spent == 0 then return end
    if algorithm > BUCKET then
      level, extra = spent == size and 1 or 0, pack(PACE, now, 0, now, spent, 0)
    elseif algorithm == BUCKET or span <= oldSpan or spent <= made then
      charge(spent)
    elseif algorithm == FIXED then
      used = made -- It has one count, which cannot expire in parts.
    else
      level, used, extra = made, spent, pack(RUN, now + oldSpan - span, spent - made)
    end
  end

  -- Puts the entry under a version that came into force now. A window keeps what
  -- was used, a bucket what is available, and a pace the calls it owes.
  local function convert(version)
    local idle = idleAt()
    if idle <= now then return refresh(version) end
    if unpack(VERSION, version) ~= algorithm then return switchAlgorithm(version) end
    local oldSize, earned = size, (now - at) / gap
    headroom()
    use(version)
    if algorithm == FIXED then
      at = now
    elseif algorithm == BUCKET then
      -- A bucket that a cut has made full still differs from a fresh one: a raise would refill that.
      local tokens = min(level + earned, oldSize)
      at, level, used = now, min(tokens, size), max(used, min(idle, now + timeFor(oldSize - tokens)))
    elseif algorithm ~= SLIDING then
      local last, _, start, current, previous = unpack(PACE, extra)
      at, level, extra = now, max(0, level - earned), pack(PACE, last, 0, start, current, previous)
    end
  end

  -- A rule's place in its lineage is its tie and its interval.
  local function samePlace(a, b)
    return sub(a.version, 2, 11) == sub(b.version, 2, 11)
  end

  -- Gives a claim the orphan that has its very limit under another tie: adding or
  -- removing a rule renumbers the others of its interval.
  local function followRenumbering(claim)
    for _, e in ipairs(claim.quota) do
      if not e.claimed and sub(e.version, 1, 1) == sub(claim.version, 1, 1) and sub(e.version, 4) == sub(claim.version, 4) then
        claim.entry, claim.moved, claim.quota.dirty = e, true, true
        e.version, e.claimed = claim.version, true
        return
      end
    end
  end

  -- Ranks the rules that one edit removed: a window takes over from the longest,
  -- which remembers most, and a bucket from the most alike.
  local function distance(old, claim)
    if samePlace(old, claim) then return -math.huge end
    local _, _, oldInterval = unpack(VERSION, old.version)
    local kind, _, interval = unpack(VERSION, claim.version)
    return kind < BUCKET and -oldInterval or math.abs(math.log(oldInterval / interval))
  end

  -- Returns the orphan that a claim takes over from: the one used last. An orphan
  -- in the place of another claim belongs to that claim, unless it has just moved there.
  local function predecessor(claim, claims)
    local best
    for _, e in ipairs(claim.quota) do
      local free = not e.claimed
      if free and not samePlace(e, claim) then
        for _, other in ipairs(claims) do
          if other.quota == claim.quota and not other.moved and samePlace(other, e) then free = false end
        end
      end
      if free and (not best or e.owned > best.owned or e.owned == best.owned and distance(e, claim) < distance(best, claim)) then
        best = e
      end
    end
    return best
  end

  -- Gives a claim an entry for a version that its quota has not seen.
  local function addEntry(claim, claims)
    local quota, old = claim.quota, predecessor(claim, claims)
    local e, time = { version = claim.version, owned = 0, keep = 0, claimed = true }, now
    if old then
      enter(old)
      now = max(at, time - claim.age)
      convert(claim.version)
      now = time
      -- It counts as used later than old, even within one microsecond.
      e.owned, e.keep, quota.dirty = max(now, old.owned + 1), max(now, idleAt()) + GRACE, true
      quota.owned = max(quota.owned or 0, e.owned)
    else
      refresh(claim.version)
    end
    leave(e)

    local orphans, oldest = 0, nil
    for i, other in ipairs(quota) do
      if not other.claimed then
        orphans = orphans + 1
        if not oldest or other.owned < quota[oldest].owned then oldest = i end
      end
    end
    quota[orphans > MAX_ORPHANS + #claims and oldest or #quota + 1] = e
    return e
  end

  -- Keeps a claim's entry until it is idle, whoever charged it, and ranks it above the orphans.
  local function extend(claim)
    local quota, e, idle = claim.quota, claim.entry, idleAt()
    if idle > now and idle + GRACE > e.keep then e.keep, quota.dirty = idle + GRACE, true end
    for _, orphan in ipairs(quota) do
      if not orphan.claimed and orphan.owned >= e.owned then quota.owned, quota.dirty = max(quota.owned or now, orphan.owned + 1), true end
    end
  end

  local function readClaims(count, from)
    local claims, quotas = {}, {}
    for i = 1, count do
      local key, action, version, cost, age, time, rest = unpack(CLAIM, request, from)
      if not quotas[key] then
        local ok, quota = false, nil
        if values[key] then ok, quota = pcall(decode, values[key]) end
        quotas[key] = ok and quota or { skew = 0, provisional = 0, dirty = false }
      end
      claims[i], from = { quota = quotas[key], action = action, version = version, cost = cost, age = age, time = time }, rest
      for _, e in ipairs(quotas[key]) do
        if e.version == version then claims[i].entry, e.claimed = e, true end
      end
    end
    for _, claim in ipairs(claims) do
      if not claim.entry then followRenumbering(claim) end
    end
    return claims, quotas, from
  end

  -- Returns the answers to the call whose claims start at from, and where they end.
  return function(repeats, count, from)
    local claims, quotas, rest = readClaims(count, from)
    local admitted, answers = repeats, ''
    for _, claim in ipairs(claims) do
      now = clock + claim.quota.skew
      claim.entry = claim.entry or addEntry(claim, claims)
      enter(claim.entry)
      if claim.action == REFUND then
        refund(claim.cost, claim.time)
        claim.quota.dirty = true
      elseif claim.action == EXTEND then
        extend(claim)
      end
      claim.fit = fitting(repeats, claim.action, claim.cost)
      if claim.action % CHARGES == REFUSES then admitted = min(admitted, claim.fit) end
      leave(claim.entry)
    end

    for _, claim in ipairs(claims) do
      local quota, action, e = claim.quota, claim.action, claim.entry
      local charging = admitted > 0 and action % FORCED >= CHARGES
      now = clock + quota.skew
      -- Siblings rank alike, so that after the next edit each finds its own entry.
      e.owned = max(e.owned, quota.owned or 0)
      enter(e)
      if charging and claim.fit > 0 then
        charge(claim.cost * min(claim.fit, admitted), claim.time)
        leave(e)
        e.owned, e.keep, quota.dirty = max(e.owned, now), idleAt() + GRACE, true
        if action >= PROVISIONAL then quota.provisional = now + PROVISIONAL_FOR end
      end
      answers = answers .. answer(admitted, claim.fit, claim.cost, quota.provisional)

      -- Orphans see the call too, so instances that disagree on the rule still share its usage.
      -- A pace would take the usage of a whole outage for one call's cost, and stall.
      for _, orphan in ipairs(quota) do
        if charging and not orphan.claimed and (action % PROVISIONAL < FORCED or unpack(VERSION, orphan.version) <= BUCKET) then
          enter(orphan)
          headroom()
          charge(claim.cost * admitted)
          leave(orphan)
          orphan.claimed, quota.dirty = true, true
        end
      end
    end

    for key, quota in pairs(quotas) do
      if quota.dirty then values[key], lives[key] = encode(quota) end
    end
    return answers, rest
  end
end
