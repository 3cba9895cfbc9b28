-- What this gateway's routes declare, and which upstreams they name. It is read from the worker's memory, once for each
-- version of the configuration.
local cjson = require("cjson")
local core = require("apisix.core")
local yaml = require("lyaml")

local PLUGIN = "ec2-upstream"
local COLLECTIONS = { "routes", "services", "plugin_configs", "stream_routes", "upstreams" }
local MAX_DEPTH = 20

local last = {}

local _M = {}

function _M.is_standalone()
    return core.config.type == "yaml" or core.config.type == "json"
end

function _M.service_name_of(upstream)
    local is_ours = type(upstream) == "table" and upstream.discovery_type == "ec2"
    return is_ours and type(upstream.service_name) == "string" and upstream.service_name or nil
end

-- Gives a copy that JSON can hold, whatever the YAML had. The controller checks whether it is valid.
local function plain(value, depth)
    -- The parser of APISIX 3.9 has a null of its own, which it does not export.
    if value == yaml.null or type(value) == "table" and tostring(value) == "yaml.null" then
        return cjson.null
    elseif type(value) ~= "table" or depth > MAX_DEPTH then
        local is_finite = type(value) == "number" and value - value == 0
        return (is_finite or type(value) == "boolean" or value == cjson.null) and value or value and tostring(value)
    end
    local is_list = value[1] ~= nil and core.table.isarray(value)
    local copy = setmetatable({}, getmetatable(value) == core.json.array_mt and core.json.array_mt or nil)
    for key, inner in pairs(value) do
        copy[is_list and key or tostring(key)] = plain(inner, depth + 1)
    end
    return copy
end

local function names_in(value)
    local names = { _M.service_name_of(value.upstream or value) }
    for _, rule in ipairs(core.table.try_read_attr(value, "plugins", "traffic-split", "rules") or {}) do
        for _, split in ipairs(rule.weighted_upstreams or {}) do
            names[#names + 1] = _M.service_name_of(split.upstream)
        end
    end
    return names
end

local function add(found, collection, item)
    local value = item.value
    local names = names_in(value)
    local block = collection ~= "stream_routes" and core.table.try_read_attr(value, "plugins", PLUGIN) or nil
    local is_on = type(block) == "table" and core.table.try_read_attr(block, "_meta", "disable") ~= true
    block = is_on and plain(block, 1) or nil
    if block or names[1] then
        table.insert(found.excerpts, {
            collection = collection,
            id = item.key:match("[^/]*$"),
            declaration = block,
            disabled = value.status == 0 or nil,
            names = names[1] and names,
        })
    end
    for _, name in ipairs(names) do
        found.names[name] = true
    end
    if type(block) == "table" and type(block.name) == "string" and _M.is_standalone() then
        found.names[block.name] = true
        local rivals = found.blocks[block.name] or {}
        table.insert(rivals, value.status == 0 and #rivals + 1 or 1, block)
        found.blocks[block.name] = rivals
    end
end

local function source_of(collection)
    local key = "/" .. collection
    local source = core.config.fetch_created_obj(key)
    -- APISIX reads these only for its stream proxy, but one worker must know all that the gateway names.
    if not source and collection == "stream_routes" and _M.is_standalone() then
        source = core.config.new(key, { automatic = true })
    end
    return source or {}
end

-- Gives the same table until the configuration changes: { excerpts, names (a set), blocks (a list for each name),
-- is_loaded }. A gateway that waits for its first configuration has not said that it has no routes.
-- Do not call it while a worker starts.
function _M.current()
    local is_same = last.versions ~= nil
    for index, collection in ipairs(COLLECTIONS) do
        is_same = is_same and last.versions[index] == (source_of(collection).conf_version or 0)
    end
    if is_same then
        return last
    end
    local found = { versions = {}, excerpts = setmetatable({}, core.json.array_mt), names = {}, blocks = {} }
    for index, collection in ipairs(COLLECTIONS) do
        local source = source_of(collection)
        found.versions[index] = source.conf_version or 0
        found.is_loaded = found.is_loaded or found.versions[index] ~= 0
        for _, item in ipairs(source.values or {}) do
            -- A deleted item leaves `false` in its place, and one that APISIX has not checked may have any shape.
            pcall(add, found, collection, item)
        end
    end
    last = found
    return found
end

return _M
