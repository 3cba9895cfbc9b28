-- The rules of plugin/declarations/rules.ts, for a declaration that already has the right shape, and then APISIX's
-- own rules for its upstream field. One table of declarations is run against both sets of rules.
local core = require("apisix.core")
local apisix_upstream = require("apisix.upstream")
local duration = require("apisix.plugins.ec2-upstream.duration")
local labels = require("apisix.plugins.ec2-upstream.labels")
local probes = require("apisix.plugins.ec2-upstream.probes")
local shape = require("apisix.plugins.ec2-upstream.shape")

local field, problem = shape.field, shape.problem

local MAX_SELECTOR_FILTERS = 40
local MAX_SELECTOR_VALUES = 150
local SELECTOR_FIELDS = { "region", "tags", "filters", "auto_scaling_group", "exclude_tags", "credentials" }
local OUR_UPSTREAM_FIELDS = { id = true, nodes = true, service_name = true, create_time = true, update_time = true }

local function is_too_large(source)
    local filters, values = 0, 0
    local function count(one_or_more)
        filters = filters + 1
        values = values + (type(one_or_more) == "table" and #one_or_more or 1)
    end
    for _, tag_values in pairs(source.tags or {}) do
        count(tag_values)
    end
    for _, filter in ipairs(source.filters or {}) do
        count(filter.values)
    end
    if source.auto_scaling_group then
        count(source.auto_scaling_group)
    end
    return filters > MAX_SELECTOR_FILTERS or values > MAX_SELECTOR_VALUES
end

local function first_given(resource, ...)
    for _, names in ipairs({ ... }) do
        for _, name in ipairs(names) do
            if resource[name] then
                return name
            end
        end
    end
end

local function selector_problem(source, path)
    if source.nodes then
        local name = first_given(source, SELECTOR_FIELDS, { "ready", "weight_by" })
        return name and problem(field(path, name), "cannot stand beside nodes")
    elseif not (source.tags or source.filters or source.auto_scaling_group) then
        return problem(path, "selects nothing; give tags, filters, auto_scaling_group or nodes")
    elseif is_too_large(source) then
        local limits = "a selector takes at most %d tags and filters, with %d values in all"
        return problem(path, limits:format(MAX_SELECTOR_FILTERS, MAX_SELECTOR_VALUES))
    end
end

local function share_problem(source, sources, path)
    local taken = 0
    for _, peer in ipairs(sources) do
        if (peer.priority or 0) == (source.priority or 0) then
            taken = taken + (peer.share or 0)
        end
    end
    if not source.share and taken >= 100 then
        return problem(path, "has no share, and the other shares of its priority leave it none")
    end
end

local function sources_problem(declaration)
    if not declaration.sources then
        return selector_problem(declaration, "")
    end
    local misplaced = first_given(declaration, SELECTOR_FIELDS, { "nodes" })
    if misplaced then
        return problem(misplaced, "cannot stand beside sources; put it in each source")
    end
    local names = {}
    for index, source in ipairs(declaration.sources) do
        local path = "sources[" .. index - 1 .. "]"
        local found = selector_problem(source, path)
            or names[source.name] and problem(field(path, "name"), "is also the name of an earlier source")
            or share_problem(source, declaration.sources, path)
            or probes.first_problem(source, declaration.upstream, path)
        names[source.name or index] = true
        if found then
            return found
        end
    end
end

local function traffic_problem(declaration)
    if declaration.min_ready and next(declaration.min_ready) == nil then
        return problem("min_ready", "give count or percent")
    end
    local ramp, balancer = declaration.slow_start or "0s", (declaration.upstream or {}).type or "roundrobin"
    local steering = duration.ms(ramp) > 0 and "slow_start" or declaration.zone_affinity and "zone_affinity"
    if steering and balancer ~= "roundrobin" and balancer ~= "least_conn" then
        return problem(steering, "works only where upstream.type is roundrobin or least_conn")
    end
    return duration.problem("drain_time", declaration.drain_time, "0s", "24h")
        or duration.problem("slow_start", ramp, "0s", "1h")
end

local function sticky_problem(sticky)
    if type(sticky) ~= "table" then
        return nil
    elseif sticky.follow and sticky.duration then
        return problem("sticky.duration", "cannot stand beside follow, where the application's cookie decides")
    elseif sticky.follow and sticky.follow:lower() == (sticky.cookie or ""):lower() then
        return problem("sticky.cookie", "must differ from follow, since the gateway sets a cookie of its own")
    end
    return duration.problem("sticky.duration", sticky.duration, "1s", "168h")
end

local function reserved_problem(upstream)
    for _, name in ipairs(shape.sorted_keys(upstream)) do
        if OUR_UPSTREAM_FIELDS[name] or name:find("^discovery_") then
            return problem(field("upstream", name), "cannot be declared")
        end
    end
    if shape.is("object", upstream.tls) and upstream.tls.client_key ~= nil then
        return problem("upstream.tls.client_key", "cannot be declared; use client_cert_id")
    end
    if upstream.labels ~= nil and not shape.is("object", upstream.labels) then
        return problem("upstream.labels", "expected a map")
    end
    for _, label in ipairs(shape.sorted_keys(upstream.labels or {})) do
        if label == "__proto__" then
            return problem(field("upstream.labels", label), "cannot be a key")
        elseif labels.is_reserved(label) then
            return problem(field("upstream.labels", label), "is reserved for apisix-ec2")
        end
    end
end

-- Gives the error that APISIX would give when the controller wrote the upstream, so that its author sees it at once.
local function apisix_problem(upstream)
    -- We check a copy, because APISIX's checks fill in defaults.
    local document = core.table.deepcopy(upstream)
    document.nodes = {}
    local ok, err = core.schema.check(core.schema.upstream, document)
    if ok then
        -- The next check would look up tls.client_cert_id in etcd.
        document.tls = nil
        ok, err = apisix_upstream.check_upstream_conf(document)
    end
    return not ok and problem("upstream", err) or nil
end

local _M = {}

function _M.first_problem(declaration)
    local upstream = declaration.upstream
    return sources_problem(declaration)
        or probes.first_problem(declaration, upstream, "")
        or traffic_problem(declaration)
        or sticky_problem(declaration.sticky)
        or (upstream and (reserved_problem(upstream) or apisix_problem(upstream)))
end

return _M
