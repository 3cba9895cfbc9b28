-- Sums up the routes, services, plugin configs, stream routes and upstreams that this worker holds, so that the
-- controller can tell whether they have changed without listing them. It reads only the worker's memory. The
-- controller computes the same digests in plugin/model/digest.ts.
local core = require("apisix.core")

local COLLECTIONS = { "routes", "services", "plugin_configs", "stream_routes", "upstreams" }

-- By collection, its last digest and newest id, and the values and version that those were computed from.
local known = {}

-- Also gives the id of the item that was written last.
local function digest_of(items)
    local count, sum, highest, newest = 0, 0, 0, nil
    for _, item in ipairs(items) do
        -- APISIX leaves false in the place of a deleted item, and appends text to the modifiedIndex of some others.
        if item then
            local revision, time = tonumber(item.orig_modifiedIndex or item.modifiedIndex), item.value.update_time
            count = count + 1
            sum = sum + revision + (type(time) == "number" and time or 0)
            if revision > highest then
                highest, newest = revision, tostring(item.value.id)
            end
        end
    end
    return ("%d/%.0f"):format(count, sum), newest
end

-- Gives nil if this worker does not follow the collection, or has yet to load it.
local function current(collection)
    local config = core.config.fetch_created_obj("/" .. collection)
    if not config or config.need_reload then
        return nil
    end
    local last = known[collection]
    if not (last and last.values == config.values and last.version == config.conf_version) then
        last = { values = config.values, version = config.conf_version }
        last.digest, last.newest = digest_of(config.values)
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

-- As the `newest` of a report. It belongs to the digests that `all` gave last.
function _M.newest()
    local ids = {}
    for collection, last in pairs(known) do
        ids[collection] = last.newest
    end
    return ids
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
