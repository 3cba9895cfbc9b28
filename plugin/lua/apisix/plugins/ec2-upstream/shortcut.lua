-- For each request to a route that has any plugin, APISIX looks through all that it has loaded, about a hundred, and
-- then through the route's own in each of seven phases. That costs several times as much as our plugin's work. So
-- where no other plugin can run, this runs ours at once, and tells APISIX that the route has none.
local count = require("table.nkeys")
local global_rules = require("apisix.global_rules").global_rules
local is_debugging = require("apisix.debug").enable_debug

local NAME = "ec2-upstream"
local NONE = {}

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

local _M = {}

function _M.install()
    local plugin = require("apisix.plugin")
    local filter, loaded = plugin.filter, plugin.get
    assert(filter and loaded and global_rules and is_debugging, "APISIX runs its plugins in another way")
    local without_plugins = { value = {} }

    function plugin.filter(ctx, route, plugins, route_conf, phase)
        local block = lone_block(route.value.plugins)
        local ours = block and loaded(NAME)
        if ours then
            ours.rewrite(block, ctx)
            ours.access(block, ctx)
        end
        return filter(ctx, ours and without_plugins or route, plugins, route_conf, phase)
    end
end

return _M
