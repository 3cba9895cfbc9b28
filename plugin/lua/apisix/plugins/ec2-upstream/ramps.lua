-- Tells how far a node has come in its slow_start ramp, by the gateway's own clock.
--
-- A node's joined_at is by the controller's clock, which may be ahead or behind. But the node must have arrived after
-- the last request that this worker served without it, and before the first with it. A joined_at outside that interval
-- is moved to its nearer end, so the ramp takes the declared time whatever the clocks say. But if the controller's
-- clock is behind, a worker that has been idle since before the node joined may shorten its ramp.
local nodes = require("apisix.plugins.ec2-upstream.nodes")

local COLD = 0.1

-- Each ramp { began_at } by its joined_at. It is kept for as long as some upstream's history refers to it.
local ramps = setmetatable({}, { __mode = "v" })

local _M = {}

-- Call this for every request. history: a table that the caller keeps for the upstream, empty at first.
function _M.observe(history, upstream, now)
    if history.nodes ~= upstream.nodes then
        -- The Admin API stamps a write in whole seconds. That dates it for a worker that has been idle, or is new.
        local latest = math.min(now, (tonumber(upstream.update_time) or now) + 1)
        local current = {}
        for _, node in ipairs(upstream.nodes) do
            local joined_at = nodes.metadata(node).joined_at
            if type(joined_at) == "number" then
                local began_at = math.max(history.used_at or 0, math.min(joined_at, latest))
                current[joined_at] = ramps[joined_at] or { began_at = began_at }
                ramps[joined_at] = current[joined_at]
            end
        end
        history.nodes, history.ramps = upstream.nodes, current
    end
    history.used_at = now
end

-- The part of its weight that a node with this metadata has now, from COLD to 1.
function _M.warmth(metadata, now)
    local joined_at, window = metadata.joined_at, metadata.slow_start
    if type(joined_at) ~= "number" or type(window) ~= "number" or window <= 0 then
        return 1
    end
    local ramp = ramps[joined_at]
    local age = now - (ramp and ramp.began_at or joined_at)
    return age >= window and 1 or COLD + (1 - COLD) * math.max(0, age) / window
end

return _M
