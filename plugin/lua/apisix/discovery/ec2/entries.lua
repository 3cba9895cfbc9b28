-- The upstreams that this worker knows, by name. One changes only on the controller's word: what a reply does not
-- mention stays as it is, and a reply that is wrong anywhere changes nothing.
local core = require("apisix.core")

local FORMAT = "apisix-ec2/v1"

local NODE = {
    type = "object",
    properties = {
        host = { type = "string", minLength = 1 },
        port = { type = "integer", minimum = 1, maximum = 65535 },
        weight = { type = "integer", minimum = 0 },
        priority = { type = "integer" },
        metadata = { type = "object" },
    },
    -- APISIX would fill in a missing port or priority, in the table that every route shares.
    required = { "host", "port", "weight", "priority" },
}

local ENTRY = {
    type = "object",
    properties = {
        name = { type = "string", minLength = 1 },
        deleted = { const = true },
        version = { type = "string" },
        partial = { type = "boolean" },
        nodes = { type = "array", items = NODE },
    },
    required = { "name" },
    oneOf = { { required = { "deleted" } }, { required = { "version", "partial", "nodes" } } },
}

local PAGE = {
    type = "object",
    properties = {
        cursor = { type = "string", pattern = "^[!-~]{1,300}$" },
        complete = { type = "boolean" },
        upstreams = { type = "array", items = ENTRY },
    },
    required = { "cursor", "complete", "upstreams" },
}

local known = {}
-- Names for which a partial entry was passed over.
local kept = {}
-- The JSON of each entry, so that a change costs the encoding of one.
local encoded = setmetatable({}, { __mode = "k" })

-- Tells whether anything changed.
local function take(entry)
    local name = entry.name
    local held = known[name]
    local is_same = held and held.version == entry.version
    -- While one source fails for long, the nodes that serve are partial too, and a lost disk must not take them.
    local keeps = entry.partial and held and not (entry.nodes[1] and (held.partial or not held.nodes[1]))
    kept[name] = keeps and not is_same or nil
    if keeps or (is_same and held.partial == entry.partial) then
        return false
    end
    if is_same then
        -- APISIX compares metadata by identity, and starts its balancer and health checker afresh for a new table.
        entry.nodes = held.nodes
    end
    known[name] = not entry.deleted and entry or nil
    return known[name] ~= held
end

local _M = { known = known }

-- Takes a reply of the feed, or the cache file. Gives the page and whether anything changed; or nil, and what is wrong.
function _M.apply(text)
    local page = core.json.decode(text)
    if type(page) ~= "table" or page.feed ~= FORMAT then
        return nil, "it is not whole JSON of the format " .. FORMAT
    end
    local ok, err = core.schema.check(PAGE, page)
    if not ok then
        return nil, tostring(err):sub(1, 300)
    end
    local changed = false
    for _, entry in ipairs(page.upstreams) do
        changed = take(entry) or changed
    end
    return page, changed
end

-- All that is known, as `apply` takes it.
function _M.encode()
    local texts = {}
    for _, entry in pairs(known) do
        encoded[entry] = encoded[entry] or assert(core.json.encode(entry))
        table.insert(texts, encoded[entry])
    end
    return ('{"feed":"%s","cursor":"none","complete":true,"upstreams":[%s]}\n'):format(FORMAT, table.concat(texts, ","))
end

function _M.count_kept()
    return core.table.nkeys(kept)
end

-- Whether all that is known comes from a controller that has itself learned nothing yet.
function _M.are_all_unknown()
    for _, entry in pairs(known) do
        if not entry.partial or entry.nodes[1] then
            return false
        end
    end
    return next(known) ~= nil
end

return _M
