-- On a standalone gateway nobody writes the upstream ec2-NAME, so each worker makes it up from the declaration's
-- `upstream` and the feed's nodes. APISIX finds it where it finds its own, so balancers and checks work as usual.
local blanks = require("apisix.plugins.ec2-upstream.blanks")
local config_util = require("apisix.core.config_util")
local core = require("apisix.core")
local entries = require("apisix.discovery.ec2.entries")
local labels = require("apisix.plugins.ec2-upstream.labels")
local routes = require("apisix.discovery.ec2.routes")

-- The made-up upstreams by id, in the shape in which APISIX keeps its own.
local items = {}
local built_for, version = nil, 0

-- Gives nil if APISIX would refuse these fields.
local function value_of(source, name, fields)
    local value = blanks.without({}, fields)
    value.id, value.discovery_type, value.service_name, value.nodes = labels.upstream_id(name), "ec2", name, nil
    return core.schema.check(source.item_schema, value) and source.checker(value) and value or nil
end

-- The fields in effect stay while any block still has them, or while the new ones are refused.
local function item_of(source, name, blocks, before)
    local texts = {}
    for index, block in ipairs(blocks) do
        texts[index] = core.json.stably_encode(blanks.without({}, block.upstream or {}))
        if before and before.text == texts[index] then
            return before
        end
    end
    local ok, value = pcall(value_of, source, name, blocks[1].upstream or {})
    if not (ok and value) and before then
        return before
    end
    version = version + 1
    value = ok and value or value_of(source, name, {})
    local key = "/upstreams/" .. labels.upstream_id(name)
    local item = { key = key, value = value, modifiedIndex = version, clean_handlers = {}, text = texts[1] }
    source.filter(item)
    return value and item
end

local function build(current)
    local source = core.config.fetch_created_obj("/upstreams")
    if not built_for then
        local get = source.get
        function source.get(self, id)
            return get(self, id) or items[id]
        end
    end
    local before = items
    built_for, items = current, {}
    for name, blocks in pairs(current.blocks) do
        local id = labels.upstream_id(name)
        items[id] = item_of(source, name, blocks, before[id])
    end
    for id, item in pairs(before) do
        -- Older releases stop an upstream's health checker this way.
        if items[id] ~= item and item.clean_handlers[1] then
            config_util.fire_all_clean_handlers(item)
        end
    end
end

local _M = {}

-- Whether a request goes to the made-up upstream, rather than to `own`, which stands beside the declaration. One that
-- names the feed always stays. Any other serves until there is something to move to.
function _M.takes_over(name, own)
    local entry = entries.known[name] or {}
    local is_wanted = not own
        or not routes.service_name_of(own)
            and labels.has_had_nodes({ nodes = entry.nodes, labels = entry.copy and entry.copy.labels })
    if is_wanted and routes.current() ~= built_for then
        build(routes.current())
    end
    return is_wanted
end

return _M
