-- The layout of a quota's value, which docs/cluster.md describes: a HEADER, some
-- entries, and perhaps a MARK. Constants are in capitals, one to a line:
-- script.go puts their values in their place.

local FORMAT = 1
local HEADER = '<BHddd' -- format, entries, last write, clock skew, provisional until
local ENTRY = '<c35dddddHc0' -- version, at, level, used, owned, keep, extra
local MARK = '<d' -- the time of an edit that made the rule slower to recover
