-- Answers GET /apisix/admin/upstreams/ec2-NAME/status, /explain and /history with the controller's live answer. APISIX
-- has checked the key and the caller's address by then. Nothing is read from etcd or written to it.
local core = require("apisix.core")
local labels = require("apisix.plugins.ec2-upstream.labels")
local link = require("apisix.plugins.ec2-upstream.link")

local TIMEOUT_S = 2.5
local SUFFIXES = { status = "", explain = "/explain", history = "/history" }

local function answer(id, suffix, args)
    local query = core.table.clone(args)
    -- The Admin API takes its own key in this argument too.
    for name in pairs(query) do
        if name:lower() == "api_key" then
            query[name] = nil
        end
    end
    local path = "/v1/upstreams/" .. id .. suffix
    local reply, err = link.call({ path = path, query = next(query) and query, timeout = TIMEOUT_S })
    if not reply then
        return core.response.exit(502, { error_msg = err })
    end
    core.response.set_header("Cache-Control", "no-store")
    -- As text: decoding and encoding would round numbers, and turn empty lists into maps.
    return core.response.exit(reply.status, reply.body)
end

local _M = {}

function _M.install()
    local upstreams = require("apisix.admin.upstreams")
    local get = upstreams.get

    function upstreams.get(self, id, body, sub_path, args)
        if SUFFIXES[sub_path] and labels.is_upstream_id(id) then
            return answer(id, SUFFIXES[sub_path], args)
        end
        return get(self, id, body, sub_path, args)
    end
end

return _M
