-- Has the Admin API validate declarations, and points requests at the upstream ec2-NAME, which the
-- apisix-ec2 controller writes. It does no I/O, and never changes a declaration.
local blanks = require("apisix.plugins.ec2-upstream.blanks")
local core = require("apisix.core")
local labels = require("apisix.plugins.ec2-upstream.labels")
local plugin_config = require("apisix.plugin_config")
local rules = require("apisix.plugins.ec2-upstream.rules")
local schema = require("apisix.plugins.ec2-upstream.schema")
local shape = require("apisix.plugins.ec2-upstream.shape")

local NAME = "ec2-upstream"
local UNSCANNED_COLLECTIONS = { global_rules = true, consumers = true, consumer_groups = true }

local _M = {
    name = NAME,
    version = 0.1,
    -- Just after traffic-split (966), which resets ctx.upstream_id.
    priority = 965,
    -- A copy, because APISIX adds _meta to it.
    schema = core.table.deepcopy(schema),
}

local function first_problem(conf, schema_type)
    local collection = ngx.var.uri:match("^/apisix/admin/([^/]+)")
    if schema_type == core.schema.TYPE_CONSUMER or UNSCANNED_COLLECTIONS[collection] then
        return "belongs on a route, service or plugin config"
    end

    local declaration = blanks.without(schema, conf)
    declaration._meta = nil
    return shape.first_problem(schema, declaration) or rules.first_problem(declaration)
end

function _M.check_schema(conf, schema_type)
    -- Only the Admin API checks in the content phase. Anywhere else a stored declaration is being loaded, and to
    -- refuse it (for a field newer than this file, say) would drop its whole route. To refuse a standalone gateway's
    -- one PUT would drop every route, so there too it is the controller that reports a bad declaration.
    if ngx.get_phase() ~= "content" or ngx.var.uri == "/apisix/admin/configs" then
        return true
    end

    if conf._meta ~= nil then
        local ok, err = core.schema.check(core.schema.plugin_injected_schema._meta, conf._meta)
        if not ok then
            return false, "_meta: " .. err
        end
        if conf._meta.disable then
            return true
        end
    end

    local problem = first_problem(conf, schema_type)
    return problem == nil, problem
end

-- This reads only the worker's memory.
local function stored(collection, id)
    local item = core.config.fetch_created_obj(collection):get(tostring(id))
    return item and item.value
end

local function has_upstream(resource)
    return resource.upstream ~= nil or resource.upstream_id ~= nil
end

local function declares(resource)
    return resource ~= nil and resource.plugins ~= nil and resource.plugins[NAME] ~= nil
end

-- ctx.matched_route is already merged with its service, so only the stored route tells what came from where.
local function route_overrides_service(ctx)
    local route = ctx.service_id and stored("/routes", ctx.route_id)
    if not route or not has_upstream(route) or declares(route) then
        return false
    end
    local shared = route.plugin_config_id and plugin_config.get(route.plugin_config_id)
    return not declares(shared and shared.value)
end

-- The name is taken in this phase because, by the next, a consumer's plugins have replaced the route's.
function _M.rewrite(conf, ctx)
    local on_route = ctx.conf_type == "route" or ctx.conf_type == "route&service"
    if on_route and type(conf.name) == "string" and not route_overrides_service(ctx) then
        ctx.ec2_upstream_name = conf.name
    end
end

local function takes_over(name, route)
    -- The discovery module loads this on a standalone gateway.
    local made_up = package.loaded["apisix.discovery.ec2.upstreams"]
    if made_up then
        return made_up.takes_over(name, route.upstream_id and stored("/upstreams", route.upstream_id) or route.upstream)
    end
    -- An upstream beside the declaration serves until there is something to move to.
    return not has_upstream(route) or labels.has_had_nodes(stored("/upstreams", labels.upstream_id(name)) or {})
end

function _M.access(_, ctx)
    local name = ctx.ec2_upstream_name
    local picked_by_another_plugin = ctx.upstream_id or ctx.upstream_conf
    if not name or picked_by_another_plugin or ctx.conf_type == "global_rule" then
        return
    end
    if takes_over(name, ctx.matched_route.value) then
        ctx.upstream_id = labels.upstream_id(name)
    end
end

return _M
