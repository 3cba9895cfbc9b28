-- Tells how each try at one of our nodes ended, for HTTP, gRPC and stream routes. It does no I/O, and an error in it
-- changes nothing about the request.
local core = require("apisix.core")
local labels = require("apisix.plugins.ec2-upstream.labels")

-- Unknown, deadline exceeded, unimplemented, internal, unavailable and data loss. The others are the caller's doing.
local GRPC_FAULTS = { ["2"] = true, ["4"] = true, ["12"] = true, ["13"] = true, ["14"] = true, ["15"] = true }

local var = ngx.var

-- nginx's variables have a value for each try, such as "502, 200". Gives the last, or nil if that is "-".
local function last_number(values)
    return values and (tonumber(values) or tonumber(values:match("[%d.]+$")))
end

local function is_grpc_fault(ctx)
    local scheme = ctx.upstream_scheme
    return (scheme == "grpc" or scheme == "grpcs")
        and GRPC_FAULTS[var.upstream_trailer_grpc_status or var.upstream_http_grpc_status]
end

-- Each of these gives the outcome of a request's last try, and the seconds until the node answered, if it did.
local OUTCOMES = {
    http = function(ctx)
        -- When the client hangs up first, there is no status.
        local status, seconds = last_number(var.upstream_status), last_number(var.upstream_header_time)
        if status and status >= 500 then
            return seconds and "error" or "unanswered", seconds
        end
        return is_grpc_fault(ctx) and "error" or "ok", seconds
    end,
    stream = function()
        local seconds = last_number(var.upstream_connect_time)
        return not seconds and var.status == "502" and "unanswered" or "ok", seconds
    end,
}

local function address_of(ctx)
    local picker, server = ctx.server_picker, ctx.balancer_server
    -- APISIX uses no picker for a lone node.
    if not picker then
        return (ctx.upstream_conf.nodes[1].domain or ctx.balancer_ip) .. ":" .. ctx.balancer_port
    end
    local domain = picker.addr_to_domain[server]
    return domain and domain .. ":" .. ctx.balancer_port or server
end

local _M = {}

-- Calls count(field, upstream, address, outcome, ms) for each try: see tally.lua.
function _M.watch(count)
    local outcome_of = OUTCOMES[ngx.config.subsystem]
    local has_failed = false

    local function guarded(action, ctx)
        local ok, err = pcall(action, ctx)
        if not ok and not has_failed then
            has_failed = true
            core.log.error("ec2-upstream: some requests are not being counted: ", err)
        end
    end

    local function finish(ctx, outcome, seconds)
        local upstream, began_at = ctx.upstream_conf, ctx.ec2_try_began_at
        ctx.ec2_try_began_at = nil
        local name = upstream.service_name
        local ms = 1000 * math.max(0, seconds or ngx.now() - began_at)
        count(name and "name" or "id", name or upstream.id, address_of(ctx), outcome, ms)
    end

    -- APISIX retries only after a failed connection or a time-out.
    local function finish_before_retry(ctx)
        finish(ctx, "unanswered")
    end

    local function finish_last(ctx)
        finish(ctx, outcome_of(ctx))
    end

    local balancer = require("apisix.balancer")
    local run = balancer.run
    function balancer.run(route, ctx, plugin_funcs)
        local upstream = ctx.upstream_conf
        if not (upstream and (upstream.discovery_type == "ec2" or (upstream.id and labels.is_ours(upstream)))) then
            return run(route, ctx, plugin_funcs)
        end
        if ctx.ec2_try_began_at then
            guarded(finish_before_retry, ctx)
        end
        -- This flag is the only sign that APISIX found a node to try.
        local had_passed = ctx.proxy_passed
        ctx.proxy_passed = nil
        run(route, ctx, plugin_funcs)
        ctx.ec2_try_began_at = ctx.proxy_passed and ngx.now()
        ctx.proxy_passed = ctx.proxy_passed or had_passed
    end

    local apisix, phase = require("apisix"), ngx.config.subsystem .. "_log_phase"
    local log = apisix[phase]
    apisix[phase] = function()
        -- We count first, because APISIX's own log phase releases the context.
        local ctx = ngx.ctx.api_ctx
        if ctx and ctx.ec2_try_began_at then
            guarded(finish_last, ctx)
        end
        return log()
    end
end

return _M
