-- Sticky sessions for HTTP routes. Before a request is balanced, this names the node that its cookie asks for, and
-- picker.lua honours that if the node can serve. With the response, it sets the cookie to the node that answered.
--
-- The cookie holds all the state, so sessions outlast restarts, and any gateway can serve them.
local core = require("apisix.core")
local add_header = require("ngx.resp").add_header
local cookie = require("apisix.plugins.ec2-upstream.cookie")
local nodes = require("apisix.plugins.ec2-upstream.nodes")

-- A cookie is renewed once this part of its duration has passed. Other responses need no header, and can be cached.
local RENEW_AFTER = 0.1

-- For each list of nodes that is still in use, the settings of plugin/declarations/sticky.ts, with `addresses` by node
-- hash, `hashes` by address, and the nginx variables of the cookies. It is false if the nodes are not sticky.
local known = setmetatable({}, { __mode = "k" })

local function settings_of(all)
    if known[all] == nil then
        local declared = nodes.sticky(all)
        local settings = declared and ngx.decode_args(declared)
        if settings then
            settings.seconds = tonumber(settings.seconds)
            settings.cookie_variable = "cookie_" .. settings.cookie
            settings.follow_variable = settings.follow and "cookie_" .. settings.follow
            settings.addresses, settings.hashes = {}, {}
            for _, node in ipairs(all) do
                local hash, address = cookie.node_hash(settings.scope, nodes.identity(node)), nodes.address(node)
                settings.addresses[hash], settings.hashes[address] = address, hash
            end
        end
        known[all] = settings or false
    end
    return known[all]
end

local function read_request(ctx)
    local settings = settings_of(ctx.upstream_conf.nodes)
    if settings then
        local value = ngx.var[settings.cookie_variable]
        local node, expiry = cookie.read(value, settings.scope, ngx.time())
        local is_active = not settings.follow or ngx.var[settings.follow_variable] ~= nil
        ctx.ec2_sticky = { settings = settings, value = value, node = node, expiry = expiry, is_active = is_active }
        ctx.ec2_wanted = is_active and node and settings.addresses[node]
    end
end

local function response_headers(name)
    local values = ngx.header[name]
    return type(values) == "table" and values or { values }
end

-- Gives the expiry that the session should get, or nil if the client's cookie is right as it is. Under `follow`, it
-- also gives the SameSite of the application's cookie.
local function next_expiry(sticky, node, now)
    local settings, has_moved = sticky.settings, sticky.node ~= node
    if not settings.follow then
        local is_due = has_moved or sticky.expiry - now < settings.seconds * (1 - RENEW_AFTER)
        return is_due and now + settings.seconds or nil
    end
    local expiry, same_site
    for _, header in ipairs(response_headers("Set-Cookie")) do
        local name, its_expiry, its_same_site = cookie.parse_header(header, now)
        if name == settings.follow then
            expiry, same_site = its_expiry, its_same_site
        end
    end
    return expiry or sticky.is_active and has_moved and (sticky.expiry or 0) or nil, same_site
end

local function private_cache_control()
    local directives = { "private" }
    local text = table.concat(response_headers("Cache-Control"), ",")
    -- A list of header names would limit private or no-cache to those headers.
    for directive in text:gsub('=%s*"[^"]*"', ""):gmatch("[^,%s][^,]*") do
        local name = directive:match("^[%w-]*"):lower()
        if name ~= "public" and name ~= "private" and name ~= "s-maxage" then
            table.insert(directives, directive)
        end
    end
    return table.concat(directives, ", ")
end

-- A shared cache that stored this response would send all its users to one node.
local function make_private()
    ngx.header["Cache-Control"] = ngx.header["Cache-Control"] and private_cache_control() or "private"
    -- A CDN obeys these in preference to Cache-Control.
    ngx.header["CDN-Cache-Control"], ngx.header["Surrogate-Control"] = nil, nil
end

-- No node has answered if every try failed, or if the response comes from the gateway's cache.
local function has_node_answered()
    return tonumber((ngx.var.upstream_header_time or ""):sub(-1)) ~= nil
end

local function write_response(ctx)
    local sticky, now = ctx.ec2_sticky, ngx.time()
    local settings = sticky.settings
    -- APISIX sets no balancer_server for a lone node, and no balancer_ip if it has found no node.
    local node = settings.hashes[ctx.balancer_server or ctx.balancer_ip and ctx.balancer_ip .. ":" .. ctx.balancer_port]
    if not node then
        return
    end
    local expiry, same_site = next_expiry(sticky, node, now)
    if expiry and has_node_answered() then
        local sessions = cookie.others(sticky.value, settings.scope, now)
        if expiry == 0 or expiry > now then
            table.insert(sessions, { scope = settings.scope, node = node, expiry = expiry })
        end
        same_site = settings.same_site or same_site or "Lax"
        local header = cookie.header(settings.cookie, sessions, now, same_site, ngx.var.scheme == "https")
        add_header("Set-Cookie", header)
        make_private()
    end
end

local has_failed = false

local function guarded(action, ctx)
    local ok, err = pcall(action, ctx)
    if not ok and not has_failed then
        has_failed = true
        core.log.error("ec2-upstream: some sessions are not being kept: ", err)
    end
end

local _M = {}

function _M.install()
    local balancer = require("apisix.balancer")
    local pick_server = balancer.pick_server
    function balancer.pick_server(route, ctx)
        guarded(read_request, ctx)
        return pick_server(route, ctx)
    end

    local apisix = require("apisix")
    local header_filter = apisix.http_header_filter_phase
    function apisix.http_header_filter_phase()
        -- The plugins go first, so that proxy-cache does not store our cookie and response-rewrite does not drop it.
        header_filter()
        local ctx = ngx.ctx.api_ctx
        if ctx and ctx.ec2_sticky then
            guarded(write_response, ctx)
        end
    end
end

return _M
