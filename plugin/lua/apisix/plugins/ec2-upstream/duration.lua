-- Durations such as 500ms or 1.5m, which the schema has already accepted.
local shape = require("apisix.plugins.ec2-upstream.shape")

local UNITS_MS = { ms = 1, s = 1000, m = 60000, h = 3600000 }

local _M = {}

function _M.ms(text)
    local amount, unit = text:match("^([%d.]+)(%a+)$")
    return math.floor(tonumber(amount) * UNITS_MS[unit] + 0.5)
end

function _M.problem(path, text, min, max)
    local ms = _M.ms(text or min)
    if ms < _M.ms(min) or ms > _M.ms(max) then
        return shape.problem(path, "must be from " .. min .. " to " .. max)
    end
end

return _M
