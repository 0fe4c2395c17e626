-- Judges the calls packed in ARGV[1], in order, against the quotas in KEYS, and
-- returns their answers packed in one string. wire.go writes and reads both.

local CALL = '<HH' -- repeats, claims
local CLAIM = '<HBc35ddd' -- key, action, version, cost, age of the version, time waited or time of the charge to refund
local ANSWER = '<HHBdddd' -- calls admitted, calls that fit, provisional, remaining, grows in, retry in, now

-- The bits of an action.
local REFUSES, CHARGES, FORCED, PROVISIONAL, REFUND = 1, 2, 4, 8, 16
local PROVISIONAL_FOR = 1000000

local time = redis.call('TIME')
local clock = time[1] * 1000000 + time[2]

local quotas = redis.call('MGET', spread(KEYS))
for i = 1, #KEYS do
  local ok, quota = false, nil
  if quotas[i] then ok, quota = pcall(decode, quotas[i], clock) end
  quotas[i] = ok and quota or newQuota(clock)
end

local request, from, call = ARGV[1], 1, 0
local claims, answers, answered = {}, {}, 0
while from <= #request do
  local repeats, count
  repeats, count, from = unpack(CALL, request, from)
  call = call + 1

  for i = 1, count do
    local claim = claims[i]
    if not claim then
      claim = { action = 0, cost = 0, age = 0, time = 0, quota = 0, spec = 0, entry = 0, fit = 0 }
      claims[i] = claim
    end
    local key, version
    key, claim.action, version, claim.cost, claim.age, claim.time, from = unpack(CLAIM, request, from)
    local quota, spec, entry = quotas[key], specs[version] or specOf(version), false
    for j = 1, #quota do
      local e = quota[j]
      if e and e.spec == spec then entry, e.call = e, call end
    end
    claim.quota, claim.spec, claim.entry = quota, spec, entry
  end

  -- Decide how many of the repeats are admitted.
  local admitted = repeats
  for i = 1, count do
    local claim = claims[i]
    local quota, action, e = claim.quota, claim.action, claim.entry
    if not e then
      e = addEntry(quota, claim, call, claims, count)
      claim.entry, e.call = e, call
    end
    local now, fit = quota.now, 0
    if action >= REFUND then
      refund(e, now, claim.cost, claim.time)
      quota.dirty = true
    end
    if claim.spec.algorithm <= BUCKET then
      local left = headroom(e, now)
      if left >= claim.cost then fit = (left - left % claim.cost) / claim.cost end
    elseif dueAt(e, now) <= now then
      fit = 1
    end
    if fit > repeats or action % PROVISIONAL >= FORCED or fit > 0 and action % FORCED < CHARGES then fit = repeats end
    if fit < admitted and action % CHARGES == REFUSES then admitted = fit end
    claim.fit = fit
  end

  -- Charge them, and answer.
  for i = 1, count do
    local claim = claims[i]
    local quota, action, e, fit = claim.quota, claim.action, claim.entry, claim.fit
    local now, spec = quota.now, claim.spec
    if admitted > 0 and action % FORCED >= CHARGES then
      if fit > 0 then
        charge(e, now, claim.cost * (fit < admitted and fit or admitted), claim.time)
        own(quota, e)
      end
      if action >= PROVISIONAL then quota.provisional = now + PROVISIONAL_FOR end
      -- Other versions see the call too, so instances that disagree on the rule still share its usage.
      for j = 1, #quota do
        local orphan = quota[j]
        if orphan.call ~= call and action % PROVISIONAL < FORCED then
          orphan.call, quota.dirty = call, true
          headroom(orphan, now)
          charge(orphan, now, claim.cost * admitted)
        end
      end
    end

    local remaining, grows, retry = 0, 0, 0
    if spec.algorithm <= BUCKET then
      remaining = headroom(e, now)
      if remaining < 0 then remaining = 0 end
      if remaining < spec.size then grows = dueAt(e, now, remaining + 1) - now end
      if remaining < claim.cost then retry = dueAt(e, now, claim.cost) - now end
    else
      retry = max(0, dueAt(e, now) - now)
      remaining, grows = retry > 0 and 0 or 1, retry
    end
    answered = answered + 1
    answers[answered] = pack(ANSWER, admitted, fit, quota.provisional > now and 1 or 0, remaining, grows, retry, now)
  end
end

for i = 1, #KEYS do
  if quotas[i].dirty then store(KEYS[i], quotas[i]) end
end
return table.concat(answers)
