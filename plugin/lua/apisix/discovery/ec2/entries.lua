-- The upstreams that this worker knows, by name. An upstream that a reply does not mention stays as it is. A bad entry
-- affects only its own upstream, and a bad node is left out while the others serve.
local core = require("apisix.core")

local FORMAT = "apisix-ec2/v1"
local COPIES_BYTES = 1024 * 1024

local NODE = {
    type = "object",
    properties = {
        host = { type = "string", pattern = [=[^[\w.:\[\]-]+$]=] },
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
        nodes = { type = "array" },
        copy = { type = "object" },
    },
    required = { "name" },
    oneOf = { { required = { "deleted" } }, { required = { "version", "nodes" } } },
}

local PAGE = {
    type = "object",
    properties = {
        cursor = { type = "string", pattern = "^[!-~]{1,300}$" },
        complete = { type = "boolean" },
        upstreams = { type = "array" },
    },
    required = { "cursor", "complete", "upstreams" },
}

local known = {}
-- By name, what is wrong with an upstream's latest entry.
local problems = {}
-- The controller's term of leadership, and the copies from before it that it has not been shown: signatures by name.
local term, unshown
-- The JSON of each entry, so that a change costs the encoding of one.
local encoded = setmetatable({}, { __mode = "k" })

local function text_of(entry)
    encoded[entry] = encoded[entry] or assert(core.json.encode(entry))
    return encoded[entry]
end

local function signature_of(entry)
    return entry.copy and entry.copy.signature
end

-- Takes the bad nodes out of an entry. Tells whether the entry can be used, and what was wrong with it.
local function mend(entry)
    local ok, problem = core.schema.check(ENTRY, entry)
    if not ok or entry.deleted then
        return ok, problem
    end
    local nodes = setmetatable({}, core.json.array_mt)
    for _, node in ipairs(entry.nodes) do
        local is_good, err = core.schema.check(NODE, node)
        nodes[#nodes + 1], problem = is_good and node or nil, problem or err
    end
    entry.nodes = nodes
    return nodes[1] ~= nil or not problem, problem
end

-- Tells whether anything changed.
local function take(entry)
    local current = known[entry.name]
    if entry.deleted then
        -- `sweep` drops it later, unless a route names it.
        known[entry.name] = current
            and { name = current.name, version = current.version, nodes = current.nodes, withdrawn = true }
        return current ~= nil
    elseif current and entry.partial and not entry.nodes[1] then
        -- A controller of release 0.1.0 says this when it has lost its store and knows no nodes yet. Gateways may be
        -- upgraded first, and must not drop their nodes because of it.
        return false
    end
    known[entry.name] = entry
    if current and current.version == entry.version then
        -- APISIX compares metadata by identity, and starts its balancer and health checker afresh for a new table.
        entry.nodes = current.nodes
        return current.withdrawn or signature_of(current) ~= signature_of(entry)
    end
    return true
end

local _M = { known = known }

-- Reads a reply of the feed, or the cache file. Gives the page with only its usable entries; or nil, and what is wrong.
function _M.parse(text)
    local page = core.json.decode(text)
    if type(page) ~= "table" or page.feed ~= FORMAT then
        return nil, "it is not whole JSON of the format " .. FORMAT
    end
    local ok, err = core.schema.check(PAGE, page)
    if not ok then
        return nil, tostring(err):sub(1, 300)
    end
    local usable = {}
    for _, entry in ipairs(page.upstreams) do
        local name = tostring(type(entry) == "table" and entry.name)
        local is_usable, problem = mend(entry)
        usable[#usable + 1] = is_usable and entry or nil
        local part = is_usable and "a node" or "the entry"
        problems[name] = problem and ("left out %s of %s: %s"):format(part, name, problem)
    end
    page.upstreams = usable
    return page
end

-- Tells whether anything changed.
function _M.apply(page)
    local changed = false
    for _, entry in ipairs(page.upstreams) do
        changed = take(entry) or changed
    end
    return changed
end

-- Drops the deleted upstreams that no route names. Tells whether there were any.
function _M.sweep(names)
    local changed = false
    for name, entry in pairs(known) do
        if entry.withdrawn and names[name] then
            problems[name] = "a route names " .. name .. ", which nothing declares; its nodes are no longer updated"
        elseif entry.withdrawn then
            known[name], problems[name], changed = nil, nil, true
        end
    end
    return changed
end

-- A new controller may have lost its store, or have an old one. So it must see our copy of an upstream before we take
-- another from it, and the copies of those that it does not mention. Gives the next of these as a request's body, and a
-- function to call once they have been shown; or nil if the page can be applied.
function _M.copies_before(page)
    local its_term = page.cursor:match("^[^.]*")
    if its_term ~= term then
        term, unshown = its_term, {}
        for name, entry in pairs(known) do
            unshown[name] = signature_of(entry)
        end
    end
    local due = page.complete and unshown or {}
    for _, entry in ipairs(page.upstreams) do
        if entry.deleted or unshown[entry.name] == signature_of(entry) then
            unshown[entry.name] = nil
        end
        due[entry.name] = unshown[entry.name]
    end
    local names, texts, bytes = {}, {}, 0
    for name in pairs(due) do
        if known[name] and bytes < COPIES_BYTES then
            table.insert(names, name)
            table.insert(texts, text_of(known[name]))
            bytes = bytes + #texts[#texts]
        end
    end
    return names[1] and '{"upstreams":[' .. table.concat(texts, ",") .. "]}", function()
        for _, name in ipairs(names) do
            unshown[name] = nil
        end
    end
end

-- All that is known as one page, with the controller that it came from.
function _M.encode(followed)
    local texts = {}
    for _, entry in pairs(known) do
        table.insert(texts, text_of(entry))
    end
    local heading = '{"feed":"%s","cursor":"none","complete":true,"followed":%s,"upstreams":[%s]}\n'
    return heading:format(FORMAT, core.json.encode(followed or {}), table.concat(texts, ","))
end

function _M.problem()
    local _, problem = next(problems)
    return problem
end

return _M
