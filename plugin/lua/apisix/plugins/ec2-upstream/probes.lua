-- The rules of plugin/declarations/rules.ts for the blocks ready and health.
local duration = require("apisix.plugins.ec2-upstream.duration")
local shape = require("apisix.plugins.ec2-upstream.shape")

local field, problem = shape.field, shape.problem

local KINDS = { "http_path", "tcp", "grpc" }
local OPTIONS = { "port", "host", "tls", "timeout", "successes" }

local function kinds_of(probe)
    local kinds = {}
    for _, kind in ipairs(KINDS) do
        kinds[#kinds + 1] = probe[kind] and kind or nil
    end
    return kinds
end

local function statuses_problem(probe, path)
    if not probe.http_path then
        return problem(path, "needs http_path beside it")
    end
    for index, status in ipairs(probe.statuses) do
        local from, to = tostring(status):match("^(%d+)-(%d+)$")
        if from and tonumber(from) > tonumber(to) then
            return problem(path .. "[" .. index - 1 .. "]", "is a range that runs backwards")
        end
    end
end

local function options_problem(probe, block)
    local kinds = kinds_of(probe)
    if #kinds > 1 then
        return problem(block, "give " .. kinds[1] .. " or " .. kinds[2] .. ", not both")
    end
    for _, option in ipairs(#kinds == 0 and OPTIONS or {}) do
        if probe[option] ~= nil then
            return problem(field(block, option), "needs http_path, tcp or grpc beside it")
        end
    end
    return (probe.statuses and statuses_problem(probe, field(block, "statuses")))
        or duration.problem(field(block, "timeout"), probe.timeout, "10ms", "2m")
end

local function ready_problem(ready)
    if next(ready) == nil then
        return problem("ready", "checks nothing; give min_age, http_path, tcp or grpc")
    end
    return options_problem(ready, "ready")
end

local function health_problem(health, upstream)
    if #kinds_of(health) == 0 then
        return problem("health", "checks nothing; give http_path, tcp or grpc")
    elseif upstream.scheme == "grpc" and health.http_path and not health.port then
        local cause = "is asked over HTTP/1.1, which a cleartext gRPC port does not speak"
        return problem("health.http_path", cause .. "; use grpc, or give a port")
    end
    return options_problem(health, "health") or duration.problem("health.interval", health.interval, "100ms", "1h")
end

local _M = {}

function _M.first_problem(declaration)
    local ready, health = declaration.ready, declaration.health
    return (ready and ready_problem(ready)) or (health and health_problem(health, declaration.upstream or {}))
end

return _M
