-- The twin of plugin/declarations/blanks.ts: null, [] or {} counts as absent where it stands for an optional field.
local cjson = require("cjson")
local shape = require("apisix.plugins.ec2-upstream.shape")

local function is_empty(value)
    return type(value) == "table" and next(value) == nil
end

local function is_optional(schema, key)
    for _, required in ipairs(schema.required or {}) do
        if key == required then
            return false
        end
    end
    return schema.properties ~= nil and schema.properties[key] ~= nil
end

-- A field such as sticky is either a plain value or a block of fields. Gives the block's schema in that case.
local function block_of(schema)
    for _, alternative in ipairs(schema.anyOf or {}) do
        if alternative.properties then
            return alternative
        end
    end
    return schema
end

local function is_blank(field, written, cleaned)
    if written == cjson.null then
        return true
    elseif block_of(field).properties then
        -- The author of a block such as health: {} expects it to do something.
        return is_empty(cleaned) and not is_empty(written)
    end
    return is_empty(cleaned) and (field.type == "array" or field.type == "object" or field.anyOf ~= nil)
end

local _M = {}

-- Gives a copy, so that what is stored stays as it was written.
function _M.without(schema, value)
    if type(value) ~= "table" then
        return value
    end
    local copy = setmetatable({}, getmetatable(value))
    if shape.is("array", value) then
        for index, item in ipairs(value) do
            copy[index] = schema.items and _M.without(schema.items, item) or item
        end
        return copy
    end
    schema = block_of(schema)
    for key, written in pairs(value) do
        -- The empty schema takes anything, as under upstream. There only null is blank.
        local field = is_empty(schema) and schema or shape.field_schema(schema, key)
        local cleaned = field and _M.without(field, written) or written
        local blank = is_empty(field) and written == cjson.null
            or is_optional(schema, key) and is_blank(field, written, cleaned)
        if not blank then
            copy[key] = cleaned
        end
    end
    return copy
end

return _M
