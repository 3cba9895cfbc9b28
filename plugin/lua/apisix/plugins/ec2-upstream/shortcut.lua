-- For each request to a route that has any plugin, APISIX looks through all that it has loaded, about a hundred, and
-- then through the route's own in each of seven phases. That costs several times as much as our plugin's work. So
-- where no other plugin can run, this runs ours at once, and tells APISIX that the route has none.
local count = require("table.nkeys")
local global_rules = require("apisix.global_rules").global_rules
local is_debugging = require("apisix.debug").enable_debug
local log = require("apisix.core").log
local plugin = require("apisix.plugin")

local NAME = "ec2-upstream"
local NONE = {}
local WITHOUT_PLUGINS = { value = {} }

-- Gives our plugin's block if it is the route's only one, with nothing in _meta to switch it off. Without a global
-- rule, nothing can then find a consumer and add its plugins. Debug mode shows the plugins that APISIX itself has run.
local function lone_block(plugins)
    local block = plugins and plugins[NAME]
    if type(block) ~= "table" or count(plugins) > 1 or is_debugging() then
        return nil
    end
    local meta, rules = block._meta or NONE, global_rules() or NONE
    return type(meta) == "table" and count(meta) == 0 and #rules == 0 and block
end

-- Tells whether it has run our plugin. The plugin is looked up each time, since a reload may replace it.
local function run_alone(ctx, route)
    local block = not ctx.consumer and lone_block(route.value.plugins)
    local ours = block and plugin.get(NAME)
    if ours then
        ours.rewrite(block, ctx)
        ours.access(block, ctx)
    end
    return ours and true
end

local _M = {}

function _M.install()
    local filter = plugin.filter
    local has_failed = false

    function plugin.filter(ctx, route, plugins, route_conf, phase)
        -- APISIX gives a list of `plugins` to fill for a global rule or a consumer, and none for the route itself.
        if plugins or has_failed or not route.value.plugins then
            return filter(ctx, route, plugins, route_conf, phase)
        end
        local ok, result = pcall(run_alone, ctx, route)
        if not ok then
            has_failed = true
            log.error("ec2-upstream: from now on APISIX runs the plugin like any other: ", result)
        end
        return filter(ctx, ok and result and WITHOUT_PLUGINS or route, plugins, route_conf, phase)
    end
end

return _M
