-- What one worker has counted since its last report: for each node, its errors and its tries by response time. Plain
-- Lua, with no APISIX, clock or I/O in it. It stops counting when it is full, so its memory is bounded.

-- A cell is one bucket of one node. This many make a report of 4 MiB at most.
local MAX_CELLS = 60000
-- Bucket n holds the times up to 2^(n/4) ms, and the last one all the rest.
local LAST_BUCKET = 68
local BUCKETS_PER_LOG = 4 / math.log(2)

local _M = {}

function _M.new()
    return { cells = 0, id = {}, name = {} }
end

-- `field` is "id" or "name", whichever the gateway knows the upstream by. `outcome` is "ok", "error" or "unanswered".
function _M.add(tally, field, upstream, address, outcome, ms)
    if tally.cells >= MAX_CELLS then
        return
    end
    local nodes = tally[field][upstream]
    if not nodes then
        nodes = {}
        tally[field][upstream] = nodes
    end
    local node = nodes[address]
    if not node then
        -- With five fields LuaJIT makes room for eight, so the first buckets do not make the table grow.
        node = { address = address, ok = 0, error = 0, unanswered = 0, ms = 0 }
        nodes[address] = node
    end
    local bucket = ms <= 1 and 0 or math.min(LAST_BUCKET, math.ceil(math.log(ms) * BUCKETS_PER_LOG - 1e-9))
    local tries = node[bucket]
    if not tries then
        tally.cells = tally.cells + 1
    end
    node[bucket], node[outcome], node.ms = (tries or 0) + 1, node[outcome] + 1, node.ms + ms
end

local function row_of(node)
    local row = { node.address, node.error + node.unanswered, node.unanswered, math.floor(node.ms + 0.5) }
    for bucket, tries in pairs(node) do
        if type(bucket) == "number" then
            table.insert(row, bucket)
            table.insert(row, tries)
        end
    end
    return row
end

-- Gives the counts in the form of a report's `traffic`.
function _M.list(tally)
    local upstreams = {}
    for _, field in ipairs({ "id", "name" }) do
        for upstream, nodes in pairs(tally[field]) do
            local rows = {}
            for _, node in pairs(nodes) do
                table.insert(rows, row_of(node))
            end
            table.insert(upstreams, { [field] = upstream, nodes = rows })
        end
    end
    return upstreams
end

return _M
