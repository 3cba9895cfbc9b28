-- The arithmetic of slow_start and zone_affinity: how requests are spread over groups of nodes. Plain Lua, with no
-- APISIX, clock or I/O in it.
--
-- Each source keeps the part of the traffic that its healthy nodes' weights give it. Only within it is traffic moved.
local COLD = 0.1
-- A spread is renewed this many times in a ramp, so it is never more than a point behind its line.
local STEPS = 100
-- Steps of this size round a circle fall evenly on any arc of it, however few they are.
local GOLDEN_STEP = (math.sqrt(5) - 1) / 2

local NONE = {}

local function metadata_of(node)
    return type(node.metadata) == "table" and node.metadata or NONE
end

-- From COLD to 1.
local function warmth(metadata, now)
    local joined_at, window = metadata.joined_at, metadata.slow_start
    if type(joined_at) ~= "number" or type(window) ~= "number" or window <= 0 or now >= joined_at + window then
        return 1
    end
    return COLD + (1 - COLD) * math.max(0, now - joined_at) / window
end

local function is_local(metadata, zone)
    return zone ~= nil and metadata.zone_affinity == true
        and (metadata.availability_zone_id == zone or metadata.availability_zone == zone)
end

local function is_affected(nodes, zone, now)
    for _, node in ipairs(nodes) do
        local metadata = metadata_of(node)
        if is_local(metadata, zone) or warmth(metadata, now) < 1 then
            return true
        end
    end
    return false
end

-- Also gives the time at which a ramp will have moved by a step.
local function sources_of(nodes, healthy, zone, now)
    local sources, renew_at = {}, math.huge
    for _, node in ipairs(nodes) do
        local metadata = metadata_of(node)
        local id = tostring(metadata.source or 0) .. "/" .. tostring(node.priority or 0)
        local source = sources[id] or { members = {}, weight = 0, zones = {}, zone_count = 0 }
        sources[id] = source

        -- A zone of sick nodes counts too: its gateways still send their part of the requests.
        local zone_name = metadata.availability_zone or metadata.availability_zone_id
        if zone_name and not source.zones[zone_name] then
            source.zones[zone_name], source.zone_count = true, source.zone_count + 1
        end

        local address = node.host .. ":" .. node.port
        local weight = healthy[address] or 0
        if weight > 0 then
            local member = { address = address, weight = weight, near = is_local(metadata, zone) }
            member.warmth = warmth(metadata, now)
            if member.warmth < 1 then
                member.ramp = metadata.joined_at .. "+" .. metadata.slow_start
                renew_at = math.min(renew_at, now + metadata.slow_start / STEPS)
            else
                source.has_warm = true
            end
            table.insert(source.members, member)
            source.weight = source.weight + weight
        end
    end
    return sources, renew_at
end

-- Nodes that are treated alike form a group: they are on the same side of the zone's border, and on the same ramp.
local function add_groups(groups, id, source)
    local by_key, own, side = {}, {}, { [true] = 0, [false] = 0 }
    for _, member in ipairs(source.members) do
        local ramp = source.has_warm and member.ramp
        local key = id .. (member.near and "/near/" or "/far/") .. (ramp or "warm")
        local group = by_key[key]
        if not group then
            group = { key = key, near = member.near, nodes = {}, size = 0, weight = 0 }
            by_key[key] = group
            table.insert(own, group)
        end
        local weight = member.weight * (ramp and member.warmth or 1)
        group.nodes[member.address], group.size, group.weight = member.weight, group.size + 1, group.weight + weight
        side[member.near] = side[member.near] + weight
    end

    local staying = math.min(1, side[true] / (side[true] + side[false]) * source.zone_count)
    for _, group in ipairs(own) do
        group.weight = source.weight * (group.near and staying or 1 - staying) * group.weight / side[group.near]
        if group.weight > 0 then
            table.insert(groups, group)
        end
    end
end

local _M = {}

-- nodes: all of the upstream's. healthy: the weights of the healthy nodes of one priority, by "host:port".
-- Gives groups { key, nodes (a part of healthy), size, weight, upto (the weights so far) }, or nil if the nodes' own
-- weights are right as they are; and the time at which to ask again. A key and a size stand for the same nodes.
function _M.groups(nodes, healthy, zone, now)
    if not is_affected(nodes, zone, now) then
        return nil, math.huge
    end
    local sources, renew_at = sources_of(nodes, healthy, zone, now)
    local groups = {}
    for id, source in pairs(sources) do
        if source.weight > 0 then
            add_groups(groups, id, source)
        end
    end
    -- In a fixed order, so that a renewal moves the borders between the groups only a little.
    table.sort(groups, function(a, b)
        return a.key < b.key
    end)
    local total = 0
    for _, group in ipairs(groups) do
        total = total + group.weight
        group.upto = total
    end
    return groups[1] and groups or nil, renew_at
end

-- Gives the next request's group, and the turn to pass next time. The first turn is any number from 0 to 1.
function _M.draw(groups, turn)
    local low, high = 1, #groups
    local point = turn * groups[high].upto
    while low < high do
        local middle = math.floor((low + high) / 2)
        if point < groups[middle].upto then
            high = middle
        else
            low = middle + 1
        end
    end
    return groups[low], (turn + GOLDEN_STEP) % 1
end

return _M
