-- Joins the pickers of slow_start and zone_affinity, and the variable ec2_instance_id, to APISIX's balancer. Both go by
-- node metadata alone, so they serve any route to our nodes: HTTP or stream, with or without the plugin.
local core = require("apisix.core")
local picker = require("apisix.plugins.ec2-upstream.picker")
local settings = require("apisix.plugins.ec2-upstream.settings")

local BALANCERS = { "roundrobin", "least_conn" }

local SURROUNDINGS = {
    now = ngx.now,
    zone = settings.zone,
    report = function(err)
        core.log.error("ec2-upstream: slow_start and zone_affinity are off for an upstream: ", err)
    end,
}

-- For each list of nodes that is still in use, its instance ids by address.
local indexes = setmetatable({}, { __mode = "k" })

local function index_of(nodes)
    local index = {}
    for _, node in ipairs(nodes) do
        index[node.host .. ":" .. tostring(node.port)] = type(node.metadata) == "table" and node.metadata.instance_id
    end
    indexes[nodes] = index
    return index
end

local function instance_id(ctx)
    local nodes = ctx.ec2_nodes
    if nodes and ctx.balancer_ip then
        return (indexes[nodes] or index_of(nodes))[ctx.balancer_ip .. ":" .. tostring(ctx.balancer_port)] or nil
    end
end

local _M = {}

function _M.install()
    for _, name in ipairs(BALANCERS) do
        local module = require("apisix.balancer." .. name)
        module.new = picker.wrap(module.new, SURROUNDINGS)
    end

    local balancer = require("apisix.balancer")
    local pick_server = balancer.pick_server
    function balancer.pick_server(route, ctx, ...)
        -- Now, because by the time that a request is logged, discovery may have replaced the list.
        ctx.ec2_nodes = ctx.upstream_conf and ctx.upstream_conf.nodes
        return pick_server(route, ctx, ...)
    end
    -- Not cached, since a retry changes it.
    core.ctx.register_var("ec2_instance_id", instance_id, { no_cacheable = true })
end

return _M
