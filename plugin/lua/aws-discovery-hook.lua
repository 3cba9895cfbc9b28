-- Adds to APISIX what no setting can: the plugin ec2-upstream beside every other one (`plugins:` in config.yaml would
-- replace the default list), shares, slow_start and zone_affinity in its balancers, sticky sessions, reports to the
-- controller, and live status in its Admin API.
--
-- It is loaded by `lua_module_hook`, whose value may hold no digit: hence this file's name.
local file = require("apisix.cli.file")

local PLUGIN_NAME = "ec2-upstream"

local function append_once(names)
    for _, name in ipairs(names) do
        if name == PLUGIN_NAME then
            return
        end
    end
    table.insert(names, PLUGIN_NAME)
end

-- The reader is wrapped, rather than its result changed, because a plugin reload reads again.
local read_yaml_conf = file.read_yaml_conf

function file.read_yaml_conf(...)
    local conf, err = read_yaml_conf(...)
    if conf and type(conf.plugins) == "table" then
        append_once(conf.plugins)
    end
    return conf, err
end

-- APISIX loads after that, as it reads the configuration, and before its modules, since it patches what they use.
require("apisix")

-- A data plane takes its list from etcd, where any control plane may put its own. One that lacks this hook would
-- otherwise switch the plugin off in the whole cluster.
local plugin = require("apisix.plugin")
local load = plugin.load

function plugin.load(stored)
    if stored and stored.value then
        -- APISIX ignores a name that is there twice.
        table.insert(stored.value, { name = PLUGIN_NAME })
    end
    return load(stored)
end

-- These depend on APISIX's internal modules. An APISIX release that has changed those must still start and serve.
local function install(name)
    local ok, err = pcall(function()
        require("apisix.plugins.ec2-upstream." .. name).install()
    end)
    if not ok then
        ngx.log(ngx.ERR, "ec2-upstream: going on without the module ", name, ": ", err)
    end
end

install("balancing")
install("reporting")
if ngx.config.subsystem == "http" then
    install("shortcut")
    install("sticky")
    install("live")
end
