-- Sends requests through the picker, in front of a plain rotation, and prints who got how many as JSON.
local picker = require("apisix.plugins.ec2-upstream.picker")

local function rotation(weights)
    local turns, turn = {}, 0
    for address in pairs(weights) do
        table.insert(turns, address)
    end
    return {
        get = function()
            turn = turn % #turns + 1
            return turns[turn]
        end,
    }
end

-- A scene has nodes { host, weight, metadata, sick? }, and may have a zone, the times at which to send requests, and
-- one at which the clock throws.
local function play(scene)
    local healthy, now, errors = {}, 0, 0
    for _, node in ipairs(scene.nodes) do
        node.port = 80
        healthy[node.host .. ":80"] = not node.sick and node.weight or nil
    end
    local new = picker.wrap(rotation, {
        now = function()
            return assert(now ~= scene.broken_at) and now
        end,
        zone = function()
            return scene.zone
        end,
        report = function()
            errors = errors + 1
        end,
    })
    local picking = new(healthy, { nodes = scene.nodes })

    local rounds = {}
    for index, time in ipairs(scene.times or { 0 }) do
        now = time
        local counts, fields = {}, {}
        for _ = 1, scene.requests do
            local host = picking.get({}):match("^[^:]+")
            counts[host] = (counts[host] or 0) + 1
        end
        for host, count in pairs(counts) do
            table.insert(fields, ('"%s":%d'):format(host, count))
        end
        rounds[index] = "{" .. table.concat(fields, ",") .. "}"
    end
    print(('{"errors":%d,"rounds":[%s]}'):format(errors, table.concat(rounds, ",")))
end

for _, scene in ipairs(assert(loadstring("return " .. io.read("*a")))()) do
    play(scene)
end
