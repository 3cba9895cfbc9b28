-- Chooses a request's node under chash. The request's key draws a pool, which is the nodes that divide one share, and
-- then a node on that pool's own ring. The first draw depends only on the shares, and a ring only on its nodes'
-- declared weights. So a launch moves no user to another pool, and within its own only the users that the new node
-- takes.
--
-- Sick and demoted nodes stay on the rings. A key that lands on one draws again, so only that node's users move, and
-- they are spread over all the other nodes of the priority.
--
-- APISIX divides a ring's weights by their greatest common divisor. So the first node of weight 50 among nodes of
-- weight 100 moves more users within its ring, as it does in a static upstream.
local nodes = require("apisix.plugins.ec2-upstream.nodes")

-- The controller demotes a node by lowering its priority by this much. Declared priorities differ by less.
local DEMOTION = 10000
local MAX_DRAWS = 16
-- A ring with these settings takes its key from ctx.consumer_name, which lets us hand it any key.
local KEYED_BY_CALLER = { hash_on = "consumer" }

-- The nodes that were declared with the same priority as the healthy ones.
local function tier_of(all, healthy)
    local by_priority, ours = {}, nil
    for _, node in ipairs(all) do
        local priority = (node.priority or 0) % DEMOTION
        by_priority[priority] = by_priority[priority] or {}
        table.insert(by_priority[priority], node)
        ours = healthy[nodes.address(node)] and by_priority[priority] or ours
    end
    return ours or {}
end

-- A document from before the metadata had pools shows that it has shares by its scaled weights. Each source is then a
-- pool. Where labels tell its selector, it gets the name that the next write will give it, so that write moves nobody.
local function pool_namer(tier, labels)
    local is_scaled = false
    for _, node in ipairs(tier) do
        is_scaled = is_scaled or nodes.declared_weight(node) ~= node.weight
    end
    local source_by_selector = {}
    return function(node)
        local pool, source = nodes.metadata(node).pool, nodes.source(node)
        if type(pool) == "string" or not is_scaled then
            return tostring(pool)
        end
        local selector = (labels["apisix-ec2/source." .. source] or ""):match("^v1:(%x+):") or source
        source_by_selector[selector] = source_by_selector[selector] or source
        return source_by_selector[selector] == source and selector or source
    end
end

-- Gives pools { name, share, weights (the declared ones, by address) }, and whether any two of those weights differ.
local function pools_of(tier, labels)
    local pools, by_name, name_of, is_uneven = {}, {}, pool_namer(tier, labels), false
    for _, node in ipairs(tier) do
        if node.weight > 0 then
            local name, share = name_of(node), nodes.metadata(node).share
            if not by_name[name] then
                by_name[name] = { name = name, share = 0, weights = {} }
                table.insert(pools, by_name[name])
            end
            local pool = by_name[name]
            pool.share = type(share) == "number" and share or pool.share + node.weight
            pool.weights[nodes.address(node)] = nodes.declared_weight(node)
            is_uneven = is_uneven or node.weight ~= tier[1].weight
        end
    end
    return pools, is_uneven
end

-- Weighted rendezvous hashing: every pool draws a waiting time from the key, shorter for a larger share, and the
-- shortest wins. A pool whose share grows therefore loses no key.
local function draw(pools, key, hash)
    local winner, shortest = pools[1], math.huge
    for _, pool in ipairs(pools) do
        local wait = -math.log(1 - hash(pool.name .. "/" .. key)) / pool.share
        if wait < shortest then
            winner, shortest = pool, wait
        end
    end
    return winner
end

-- A chooser, as picker.lua describes it.
return function(new, healthy, upstream, _, surroundings)
    local pools, is_uneven = pools_of(tier_of(upstream.nodes, healthy), upstream.labels or {})
    if #pools < 2 and not is_uneven then
        return nil
    end

    local lookup = {}
    return function(ctx)
        local key, tried = surroundings.key(ctx, upstream), ctx.balancer_tried_servers
        for attempt = 1, MAX_DRAWS do
            -- The first draw uses the key as it is. A user whose pool stays therefore keeps the node that APISIX chose.
            lookup.consumer_name = attempt == 1 and key or tostring(surroundings.hash(attempt .. "#" .. key))
            local pool = draw(pools, lookup.consumer_name, surroundings.hash)
            pool.ring = pool.ring or new(pool.weights, KEYED_BY_CALLER)
            local server = pool.ring.get(lookup)
            -- If a retry falls to APISIX's ring of all nodes, it walks on from this place.
            ctx.chash_last_server_index = lookup.chash_last_server_index
            if healthy[server] and not (tried and tried[server]) then
                return server, pool.ring
            end
        end
    end
end
