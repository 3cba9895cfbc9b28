-- Checks a value against the generated schema, and names the field at fault without repeating its value.
--
-- APISIX's own validator does not serve here: for a tag's value it can only say that no alternative matches, and
-- its patterns let a final newline through.
local cjson = require("cjson")

local EXPECTED = {
    string = "text",
    integer = "a whole number",
    number = "a number",
    boolean = "true or false",
    array = "a list",
    object = "a map",
}

local _M = {}

function _M.is(kind, value)
    if kind == "integer" then
        return type(value) == "number" and value % 1 == 0
    end
    if type(value) ~= "table" then
        return type(value) == kind
    end
    if value[1] ~= nil or getmetatable(value) == cjson.array_mt then
        return kind == "array"
    end
    -- An empty list may have lost the metatable that marks it as a list.
    return kind == "object" or (kind == "array" and next(value) == nil)
end

function _M.sorted_keys(map)
    local keys = {}
    for key in pairs(map) do
        table.insert(keys, key)
    end
    table.sort(keys)
    return keys
end

function _M.field(path, name)
    -- A whole header, secret and all, is easily written where only its name belongs.
    name = path:find("%.headers$") and name:match("^[^:=%s]*") or name
    return path == "" and name or path .. "." .. name
end

-- Gives nil or false for an unknown field.
function _M.field_schema(schema, key)
    return schema.properties and schema.properties[key] or schema.additionalProperties
end

function _M.problem(path, message)
    return path == "" and message or path .. ": " .. message
end

local function wrong_type(schema, value)
    if value == cjson.null then
        return "has no value"
    elseif schema.pattern then
        return schema.patternErrorMessage .. ", as text"
    elseif schema.type == "string" and type(value) ~= "table" then
        return "expected text, not a " .. type(value) .. "; quote the value, spelt as it is in AWS"
    end
    return "expected " .. EXPECTED[schema.type]
end

local function wrong_size(size, min, max, unit)
    if size < (min or 0) then
        return min == 1 and "must not be empty" or "expected at least " .. min .. unit
    end
    return max and size > max and "expected at most " .. max .. unit or nil
end

local function wrong_text(schema, text)
    if schema.enum then
        for _, option in ipairs(schema.enum) do
            if text == option then
                return nil
            end
        end
        return "expected one of " .. table.concat(schema.enum, ", ")
    end
    -- Every pattern ends in $, which in PCRE also matches before a final newline.
    if schema.pattern and not ngx.re.find(text, "(?:" .. schema.pattern .. ")\\z", "jo") then
        return schema.patternErrorMessage
    end
    local _, characters = text:gsub("[^\128-\191]", "")
    return wrong_size(characters, schema.minLength, schema.maxLength, " characters")
end

-- What is wrong with the value itself, whatever it holds.
local function complaint(schema, value)
    if not _M.is(schema.type, value) then
        return wrong_type(schema, value)
    elseif schema.type == "string" then
        return wrong_text(schema, value)
    elseif schema.type == "array" then
        return wrong_size(#value, schema.minItems, schema.maxItems, " items")
    elseif type(value) == "number" and (value < schema.minimum or value > schema.maximum) then
        return "expected a number from " .. schema.minimum .. " to " .. schema.maximum
    end
end

-- The alternative of the value's own type has the useful complaint.
local function fitting(alternatives, value)
    for _, alternative in ipairs(alternatives) do
        if _M.is(alternative.type, value) then
            return alternative
        end
    end
    return alternatives[1]
end

local check

local function check_items(schema, list, path)
    for index, item in ipairs(list) do
        local problem = check(schema.items, item, path .. "[" .. index - 1 .. "]")
        if problem then
            return problem
        end
    end
end

local function check_fields(schema, map, path)
    for _, key in ipairs(_M.sorted_keys(map)) do
        local field = _M.field(path, key)
        local field_schema = _M.field_schema(schema, key)
        if key == "__proto__" then
            return _M.problem(field, "cannot be a key")
        elseif not field_schema then
            local known = table.concat(_M.sorted_keys(schema.properties), ", ")
            return _M.problem(field, "unknown field; expected one of " .. known)
        end
        local problem = check(schema.propertyNames or {}, key, field) or check(field_schema, map[key], field)
        if problem then
            return problem
        end
    end
    for _, key in ipairs(schema.required or {}) do
        if map[key] == nil then
            return _M.problem(_M.field(path, key), "is required")
        end
    end
end

function check(schema, value, path)
    schema = schema.anyOf and fitting(schema.anyOf, value) or schema
    local message = schema.type and complaint(schema, value)
    if message then
        return _M.problem(path, message)
    elseif schema.type == "array" then
        return check_items(schema, value, path)
    elseif schema.type == "object" then
        return check_fields(schema, value, path)
    end
end

function _M.first_problem(schema, value)
    return check(schema, value, "")
end

return _M
