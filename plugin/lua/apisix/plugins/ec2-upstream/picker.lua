-- Puts slow_start and zone_affinity in front of one of APISIX's balancers. A request's first try goes to a group of
-- nodes, within which APISIX's own picker chooses. A retry, and all that follows an error here, is left to its picker
-- of all the nodes.
--
-- Changing the weights would not do: APISIX's round robin passes over a light node for hundreds of requests on end,
-- and least_conn never picks one while a heavy one is idle.
local spread = require("apisix.plugins.ec2-upstream.spread")

local _M = {}

-- new: the balancer's own. surroundings: { now(), zone(), report(error) }. Gives a function to stand in its place.
function _M.wrap(new, surroundings)
    local function steer(plain, healthy, upstream, priority)
        -- Discovery replaces upstream.nodes, and these are the ones that healthy was taken from.
        local nodes, zone = upstream.nodes, surroundings.zone()
        local groups, renew_at
        local pickers, turn = {}, math.random()

        local function renew(now)
            groups, renew_at = spread.groups(nodes, healthy, zone, now)
            local kept = {}
            for _, group in ipairs(groups or {}) do
                local id = group.key .. "#" .. group.size
                -- least_conn keeps its counts of connections under the last argument.
                kept[id] = pickers[id] or new(group.nodes, upstream, priority and priority .. "#" .. group.key)
                group.picker = kept[id]
            end
            pickers = kept
        end

        local function pick(ctx)
            local now = surroundings.now()
            if now >= renew_at then
                renew(now)
            end
            if groups then
                local group
                group, turn = spread.draw(groups, turn)
                return group.picker.get(ctx), group.picker
            end
        end

        renew(surroundings.now())
        if not groups then
            return plain
        end

        local function get(ctx)
            if groups and not ctx.balancer_tried_servers then
                local ok, server, picker = pcall(pick, ctx)
                if not ok then
                    groups = nil
                    surroundings.report(server)
                elseif server then
                    ctx.ec2_picker = picker
                    return server
                end
            end
            local server, err = plain.get(ctx)
            if server then
                ctx.ec2_picker = plain
            end
            return server, err
        end

        return {
            upstream = upstream,
            get = get,
            before_retry_next_priority = plain.before_retry_next_priority,
            -- A connection is given back to the picker that counted it.
            after_balance = function(ctx, before_retry)
                return (ctx.ec2_picker or plain).after_balance(ctx, before_retry)
            end,
        }
    end

    return function(healthy, upstream, priority, ...)
        local plain, err = new(healthy, upstream, priority, ...)
        -- Some plugins balance over things that are not an upstream's nodes.
        if not plain or type(upstream) ~= "table" or type(upstream.nodes) ~= "table" then
            return plain, err
        end
        local ok, steered = pcall(steer, plain, healthy, upstream, priority)
        if not ok then
            surroundings.report(steered)
        end
        return ok and steered or plain
    end
end

return _M
