-- Sums up the routes, services, plugin configs, stream routes and upstreams that this worker holds, so that the
-- controller can tell whether they have changed without listing them. It reads only the worker's memory. The
-- controller computes the same digests in plugin/model/digest.ts.
local core = require("apisix.core")

local COLLECTIONS = { "routes", "services", "plugin_configs", "stream_routes", "upstreams" }

-- By collection, its last digest, and the values and version that it was computed from.
local known = {}

local function digest_of(items)
    local count, sum = 0, 0
    for _, item in ipairs(items) do
        -- APISIX leaves false in the place of a deleted item, and appends text to the modifiedIndex of some others.
        if item then
            local time = item.value.update_time
            count = count + 1
            sum = sum + (item.orig_modifiedIndex or item.modifiedIndex) + (type(time) == "number" and time or 0)
        end
    end
    return ("%d/%.0f"):format(count, sum)
end

-- Gives nil if this worker does not follow the collection, or has yet to load it.
local function current(collection)
    local config = core.config.fetch_created_obj("/" .. collection)
    if not config or config.need_reload then
        return nil
    end
    local last = known[collection]
    if not (last and last.values == config.values and last.version == config.conf_version) then
        last = { values = config.values, version = config.conf_version, digest = digest_of(config.values) }
        known[collection] = last
    end
    return last.digest
end

local _M = {}

-- Every worker follows the same etcd, so the first speaks for all. A standalone gateway has no etcd.
function _M.are_wanted()
    return core.config.type == "etcd" and ngx.worker.id() == 0
end

-- Gives the digests in the form of a report's `digests`.
function _M.all()
    local digests = {}
    for _, collection in ipairs(COLLECTIONS) do
        digests[collection] = current(collection)
    end
    -- Without a stream proxy, the Admin API lists no stream routes either.
    if not tostring(core.config.local_conf().apisix.proxy_mode):find("stream") then
        digests.stream_routes = digest_of({})
    end
    return digests
end

-- Upstreams are left out, since most of their changes are the controller's own writes.
function _M.have_declarations_changed(earlier)
    for collection, digest in pairs(_M.all()) do
        if collection ~= "upstreams" and digest ~= earlier[collection] then
            return true
        end
    end
    return false
end

return _M
