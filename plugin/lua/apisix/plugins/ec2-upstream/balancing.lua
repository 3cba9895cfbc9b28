-- Joins our picker, and the variable ec2_instance_id, to APISIX's balancers. Both go by node metadata, so they serve
-- any route to our nodes: HTTP or stream, with or without the plugin. Other upstreams are balanced as ever.
local core = require("apisix.core")
local lrucache = require("resty.lrucache")
local nodes = require("apisix.plugins.ec2-upstream.nodes")
local picker = require("apisix.plugins.ec2-upstream.picker")
local ramps = require("apisix.plugins.ec2-upstream.ramps")
local settings = require("apisix.plugins.ec2-upstream.settings")

local BALANCERS = { "roundrobin", "least_conn", "ewma", "chash" }
local MAX_HISTORIES = 10000
local VARIABLE_PREFIXES = { vars = "", header = "http_", cookie = "cookie_" }

-- APISIX keeps its own reading of hash_on and key private, so this one must agree with it.
local function hash_key(ctx, upstream)
    local hash_on = upstream.hash_on or "vars"
    local key
    if hash_on == "consumer" then
        key = ctx.consumer_name
    elseif hash_on == "vars_combinations" then
        local text, _, resolved = core.utils.resolve_var(upstream.key, ctx.var)
        key = resolved ~= 0 and text
    else
        key = ctx.var[VARIABLE_PREFIXES[hash_on] .. upstream.key]
    end
    return tostring(key or ctx.var.remote_addr)
end

local SURROUNDINGS = {
    now = ngx.now,
    zone = settings.zone,
    key = hash_key,
    -- CRC-32 would not do, since its results for two texts that end alike are related.
    hash = function(text)
        local a, b, c, d = ngx.md5_bin(text):byte(1, 4)
        return (((a * 256 + b) * 256 + c) * 256 + d) / 2 ^ 32
    end,
    report = function(err)
        core.log.error("ec2-upstream: an upstream falls back to APISIX's own balancing: ", err)
    end,
}

-- For each list of nodes that is still in use, its instance ids by address, or false if the nodes are not ours.
local indexes = setmetatable({}, { __mode = "k" })

local function index_of(upstream)
    -- Some plugins balance over things that are not an upstream's nodes.
    local all = type(upstream) == "table" and upstream.nodes
    if type(all) ~= "table" or (upstream.discovery_type or "ec2") ~= "ec2" then
        return false
    end
    if indexes[all] == nil then
        local index, is_ours = {}, false
        for _, node in ipairs(all) do
            local metadata = nodes.metadata(node)
            index[nodes.address(node)] = metadata.instance_id
            is_ours = is_ours or metadata.instance_id ~= nil or metadata.fixed == true
        end
        indexes[all] = is_ours and index
    end
    return indexes[all]
end

-- What this worker remembers of each upstream from one write to the next: its ramps, and whose turn it is.
local histories = lrucache.new(MAX_HISTORIES)

-- The same histories by the upstream's table, so that a request does not have to build a key.
local histories_in_use = setmetatable({}, { __mode = "k" })

local function history_of(upstream, ctx)
    local history = histories_in_use[upstream]
    if not history then
        local key = tostring(ctx.upstream_key) .. "/" .. (upstream.service_name or "")
        history = histories:get(key) or {}
        histories:set(key, history)
        histories_in_use[upstream] = history
    end
    return history
end

local function instance_id(ctx)
    if ctx.ec2_instances and ctx.balancer_ip then
        return ctx.ec2_instances[ctx.balancer_ip .. ":" .. tostring(ctx.balancer_port)]
    end
end

local function wrap_balancers()
    local stock = {}
    for _, name in ipairs(BALANCERS) do
        local module = require("apisix.balancer." .. name)
        stock[name] = module.new
        -- APISIX's ewma fails every connection of a stream route, where it lacks its shared memory.
        local is_unusable = name == "ewma" and ngx.config.subsystem == "stream"
        local ours = picker.wrap(is_unusable and stock.least_conn or module.new, SURROUNDINGS)
        function module.new(healthy, upstream, ...)
            return (index_of(upstream) and ours or stock[name])(healthy, upstream, ...)
        end
    end
    SURROUNDINGS.bookkeeper = stock.roundrobin({ unused = 1 })
end

local _M = {}

function _M.install()
    wrap_balancers()

    local balancer = require("apisix.balancer")
    local pick_server = balancer.pick_server
    -- Wrappers that run for each request name their arguments, since LuaJIT does not compile one that passes on `...`.
    function balancer.pick_server(route, ctx)
        local upstream = ctx.upstream_conf
        -- This is taken now because, by the time that a request is logged, discovery may have replaced the nodes.
        ctx.ec2_instances = index_of(upstream)
        if ctx.ec2_instances then
            ctx.ec2_history = history_of(upstream, ctx)
            ramps.observe(ctx.ec2_history, upstream, ngx.now())
        end
        return pick_server(route, ctx)
    end
    -- The variable is not cached, since a retry changes it.
    core.ctx.register_var("ec2_instance_id", instance_id, { no_cacheable = true })
end

return _M
