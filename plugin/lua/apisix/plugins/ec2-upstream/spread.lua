-- Divides the healthy nodes of one priority into groups of nodes that are treated alike, and works out each group's
-- part of the requests. This is plain Lua, with no APISIX, clock or I/O in it.
--
-- Each source gets the part that the weights of its healthy nodes give it. slow_start and zone_affinity move requests
-- only within a source.
local nodes = require("apisix.plugins.ec2-upstream.nodes")
local ramps = require("apisix.plugins.ec2-upstream.ramps")

-- The groups are renewed this many times during a ramp, so a node's weight is never more than a point behind.
local STEPS = 100
-- Steps of this size round a circle fall evenly on any arc of it, however few they are.
local GOLDEN_STEP = (math.sqrt(5) - 1) / 2

local function is_local(metadata, zone)
    return zone ~= nil and metadata.zone_affinity == true
        and (metadata.availability_zone_id == zone or metadata.availability_zone == zone)
end

local function are_all_alike(all, healthy, zone, now)
    local first
    for _, node in ipairs(all) do
        if healthy[nodes.address(node)] then
            local metadata = nodes.metadata(node)
            first = first or node
            if node.weight ~= first.weight or nodes.source(node) ~= nodes.source(first)
                or is_local(metadata, zone) or ramps.warmth(metadata, now) < 1 then
                return false
            end
        end
    end
    return true
end

-- Also gives the time at which a ramp will have moved by a step.
local function sources_of(all, healthy, zone, now)
    local sources, renew_at = {}, math.huge
    for _, node in ipairs(all) do
        local metadata, id = nodes.metadata(node), nodes.source(node)
        local source = sources[id] or { members = {}, weight = 0, zones = {} }
        sources[id] = source

        -- A zone whose nodes are all sick or demoted counts too, since its gateways still send requests.
        local zone_name = metadata.availability_zone or metadata.availability_zone_id
        if zone_name and not source.zones[zone_name] then
            source.zones[zone_name] = { name = zone_name, measured = tonumber(metadata.zone_part), weight = 0 }
        end

        local address = nodes.address(node)
        local weight = healthy[address] or 0
        if weight > 0 then
            local member = {
                address = address,
                weight = weight,
                declared_weight = nodes.declared_weight(node),
                zone = source.zones[zone_name],
                near = is_local(metadata, zone),
                warmth = ramps.warmth(metadata, now),
            }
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

-- Gives each zone its gateways' part of the requests: as the controller measured it, or else an equal one. Tells which.
local function divide(zones)
    local count, total, is_measured = 0, 0, true
    for _, zone in pairs(zones) do
        count, total, is_measured = count + 1, total + (zone.measured or 0), is_measured and zone.measured ~= nil
    end
    is_measured = is_measured and total > 0
    for _, zone in pairs(zones) do
        zone.part = is_measured and zone.measured / total or 1 / count
    end
    return is_measured
end

-- The part of a zone's weight that its own gateways leave unused.
local function spare_of(zone, total)
    return math.max(0, 1 - zone.part * total / zone.weight)
end

-- The nodes of a group have the same source, the same side of the zone's border, the same ramp and the same weight.
local function add_groups(groups, id, source, singly)
    local is_measured = divide(source.zones)
    local total, home = 0, nil
    for _, member in ipairs(source.members) do
        member.ramp = source.has_warm and member.ramp
        member.weight_now = member.weight * (member.ramp and member.warmth or 1)
        total, home = total + member.weight_now, member.near and member.zone or home
        if member.zone then
            member.zone.weight = member.zone.weight + member.weight_now
        end
    end
    local staying = home and math.min(1, home.weight / total / home.part) or 0
    -- What the gateway's own zone cannot take goes to the zones that have room for it.
    local overflows = is_measured and home and staying < 0.999

    local by_key, families, own, side = {}, {}, {}, { [true] = 0, [false] = 0 }
    for _, member in ipairs(source.members) do
        local far_zone = overflows and not member.near and member.zone
        local place = member.near and "near" or far_zone and "far " .. far_zone.name or "far"
        local family = id .. "/" .. place .. "/" .. (member.ramp or "warm")
        local key = family .. "/" .. (singly and member.address or member.declared_weight)
        local group = by_key[key]
        if not group then
            families[family] = families[family] or {}
            group = { key = key, family = families[family], near = member.near, nodes = {}, size = 0, weight = 0 }
            by_key[key] = group
            table.insert(group.family, group)
            table.insert(own, group)
        end
        local weight = member.weight_now * (far_zone and spare_of(far_zone, total) or 1)
        group.nodes[member.address], group.size, group.weight = member.weight, group.size + 1, group.weight + weight
        side[member.near] = side[member.near] + weight
    end

    for _, group in ipairs(own) do
        group.weight = source.weight * (group.near and staying or 1 - staying) * group.weight / side[group.near]
        if group.weight > 0 then
            table.insert(groups, group)
        end
    end
end

local _M = {}

-- all: the upstream's nodes. healthy: the weights of the healthy nodes of one priority, by address. singly: give each
-- node a group of its own.
-- Gives the groups, or nil if all nodes are alike; and the time at which to ask again. A group has:
--   key, size  which together stand for the same nodes at every renewal
--   nodes      its part of healthy
--   weight     its part of the requests, and upto, the sum of the weights up to and including its own
--   family     the groups that differ from it only in their nodes' weight, itself included
function _M.groups(all, healthy, zone, now, singly)
    if not singly and are_all_alike(all, healthy, zone, now) then
        return nil, math.huge
    end
    local sources, renew_at = sources_of(all, healthy, zone, now)
    local groups = {}
    for id, source in pairs(sources) do
        if source.weight > 0 then
            add_groups(groups, id, source, singly)
        end
    end
    -- The order is fixed, so that a renewal moves the borders between the groups only a little.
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
