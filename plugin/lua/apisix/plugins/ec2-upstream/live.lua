-- Answers GET /apisix/admin/upstreams/ec2-NAME/status, /explain and /history, and /apisix/admin/upstreams/ec2/status,
-- with the controller's live answer. APISIX has checked the key and the caller's address by then. It writes nothing.
local core = require("apisix.core")
local labels = require("apisix.plugins.ec2-upstream.labels")
local link = require("apisix.plugins.ec2-upstream.link")
local settings = require("apisix.plugins.ec2-upstream.settings")

local TIMEOUT_S = 2.5
local TRIES = 12
local SUFFIXES = { status = "", explain = "/explain", history = "/history" }
local SLOW_EXPLAIN = ". If the controller is waiting for AWS, add ?cached=true"

-- The headers tell `apisix-ec2 doctor` how this gateway is set up.
local function respond(link_state, status, body)
    local zone = settings.zone()
    core.response.set_header("X-EC2-Link", link_state, "X-EC2-Picker", "shares", "Cache-Control", "no-store")
    core.response.set_header("X-EC2-Zone", zone and ngx.escape_uri(zone))
    return core.response.exit(status, body)
end

-- It changes with every write to etcd, so it tells the controller whether a route may have changed since its last scan.
-- The reply for a key that does not exist has it too. If etcd gives none, a value that never repeats has the same use.
local function revision()
    local res = core.etcd.get("/ec2-upstream-revision")
    return tostring(res and res.headers["X-Etcd-Index"] or ngx.var.request_id)
end

local function answer(path, sub_path, args)
    local is_set, what_to_set = settings.link()
    if not is_set then
        return respond("unset", 502, { error_msg = what_to_set })
    end

    local query = {}
    for name, value in pairs(args) do
        -- The Admin API takes its own key in this argument too, and that key is not the controller's to see.
        query[name] = name:lower() ~= "api_key" and value or nil
    end
    local reply, err = link.call({
        path = path,
        query = next(query) and query,
        revision = revision(),
        timeout = TIMEOUT_S,
        tries = TRIES,
    })
    if not reply then
        local may_be_slow = sub_path == "explain" and not query.cached
        return respond("failed", 502, { error_msg = err .. (may_be_slow and SLOW_EXPLAIN or "") })
    end
    -- The body is passed on as text, since decoding and encoding would round numbers and make empty lists maps.
    return respond("ok", reply.status, reply.body)
end

local _M = {}

function _M.install()
    local upstreams = require("apisix.admin.upstreams")
    local get = upstreams.get

    function upstreams.get(self, id, body, sub_path, args)
        if id == "ec2" and sub_path == "status" then
            return answer("/v1/upstreams", sub_path, args)
        elseif SUFFIXES[sub_path] and labels.is_upstream_id(id) then
            return answer("/v1/upstreams/" .. id .. SUFFIXES[sub_path], sub_path, args)
        end
        return get(self, id, body, sub_path, args)
    end
end

return _M
