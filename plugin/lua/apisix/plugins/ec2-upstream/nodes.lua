-- Reads the nodes that the controller writes. Anyone may have edited their metadata, so its types are checked.
local NONE = {}

local _M = {}

function _M.metadata(node)
    return type(node.metadata) == "table" and node.metadata or NONE
end

-- Gives a node's address in the form that APISIX's balancers use.
function _M.address(node)
    return node.host .. ":" .. tostring(node.port)
end

-- What stays the same when the node's address changes. APISIX keeps a host name in `domain` once it has resolved it.
function _M.identity(node)
    return tostring(_M.metadata(node).instance_id or (node.domain or node.host) .. ":" .. node.port)
end

-- The upstream's settings for sticky sessions, as text, or nil. Every node that the controller wrote has them.
function _M.sticky(all)
    for _, node in ipairs(all) do
        local sticky = _M.metadata(node).sticky
        if type(sticky) == "string" then
            return sticky
        end
    end
end

-- The index of the node's source, as text.
function _M.source(node)
    return tostring(tonumber(_M.metadata(node).source) or 0)
end

-- The weight before a share scaled it. Unlike node.weight, it does not change when other nodes come and go.
function _M.declared_weight(node)
    local weight = _M.metadata(node).weight
    return type(weight) == "number" and weight or node.weight
end

return _M
