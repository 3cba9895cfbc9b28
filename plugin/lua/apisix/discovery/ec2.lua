-- Service discovery for `discovery_type: ec2`. Each worker long-polls the controller's feed, and a request only reads
-- what the last poll left, so none waits for the controller. The next poll tells it what has been applied.
local cache = require("apisix.discovery.ec2.cache")
local core = require("apisix.core")
local declarations = require("apisix.discovery.ec2.declarations")
local entries = require("apisix.discovery.ec2.entries")
local identity = require("apisix.plugins.ec2-upstream.identity")
local link = require("apisix.plugins.ec2-upstream.link")
local process = require("ngx.process")
local routes = require("apisix.discovery.ec2.routes")
local settings = require("apisix.plugins.ec2-upstream.settings")
local timer = require("apisix.plugins.ec2-upstream.timer")

-- The controller holds a poll for 10 s. After it starts, it waits 15 s for gateways: a poll and a back-off.
local POLL_TIMEOUT_S = 13
local MAX_BACKOFF_S = 2
local FIRST_BACKOFF_S = 0.1
-- The largest reply is a page of 1 MiB that ends with one upstream of 16 MiB.
local MAX_REPLY_BYTES = 20 * 1024 * 1024
-- A poll without a cursor, and a call that shows copies, are answered at once.
local PROMPT_TIMEOUT_S = 5
-- A load balancer may stand for all replicas, and lead to a standby first.
local TRIES = 5
-- Something between us and the controller may pass polls and refuse copies, and that must not stop the feed.
local MAX_SHOW_FAILURES = 5
-- A new gateway that has nodes for some routes waits only this long for the others, since nobody may declare those.
local PATIENCE_S = 10
local SAVE_S = 1
local READY_CHECK_S = 1
local WATCHDOG_S = 30
local REPEAT_LOG_S = 60

local known = entries.known
-- Which HTTP workers are ready. APISIX always has this dictionary, so it needs no setting. The stream proxy lacks it.
local ready_workers = ngx.shared["internal-status"]
local state = { ready = false, failures = 0 }
local cache_file, gateway, fingerprint, worker, writes_cache, speaks
local is_unsaved, saved_followed, patient_until
local show_failures = 0
local logged_at = {}

local function complain(subject, problem)
    if ngx.now() - (logged_at[subject] or 0) >= REPEAT_LOG_S then
        logged_at[subject] = ngx.now()
        core.log.error("discovery.ec2: ", subject, ": ", problem)
    end
end

local function identify()
    local is_agent = process.type() == "privileged agent"
    gateway, fingerprint = identity.gateway()
    worker = is_agent and "cache" or identity.worker()
    -- The agent serves no requests, so it can wait for the disk. A gateway without HTTP may have none.
    local is_stream_only = core.table.try_read_attr(core.config.local_conf(), "apisix", "proxy_mode") == "stream"
    writes_cache = is_agent or (is_stream_only and worker == "stream.0")
    speaks = worker == (is_stream_only and "stream.0" or "http.0")
end

local function load_cache()
    local text, err = cache.read(cache_file)
    local page
    if text then
        page, err = entries.parse(text)
    end
    if page then
        entries.apply(page)
        local followed = type(page.followed) == "table" and page.followed or {}
        link.follow(followed.url, followed.installation)
        saved_followed, patient_until = link.followed(), next(known) and 0
    elseif err then
        complain("ignoring " .. cache_file, err)
    end
end

-- The cache is also written again when someone has deleted the file.
local function save_cache()
    local is_missing = next(known) and not cache.exists(cache_file)
    if not (is_unsaved or is_missing or link.followed() ~= saved_followed) then
        return
    end
    saved_followed = link.followed()
    local ok, err = cache.write(cache_file, entries.encode(saved_followed), fingerprint)
    is_unsaved = not ok
    if not ok then
        complain("cannot write " .. cache_file .. ", so a reload or a restart loses the nodes", err)
    end
end

-- Ready means that it can serve. It stays ready, so that a later route or an empty fleet does not take the gateway out.
local function is_ready()
    if state.ready then
        return true
    end
    local current, has_nodes, is_waiting = routes.current(), false, false
    for name in pairs(current.names) do
        has_nodes = has_nodes or known[name] ~= nil and known[name].nodes[1] ~= nil
        is_waiting = is_waiting or known[name] == nil
    end
    patient_until = patient_until or has_nodes and ngx.now() + PATIENCE_S
    local ready = next(current.names) == nil or has_nodes and (not is_waiting or ngx.now() >= patient_until)
    state.ready = ready and current.is_loaded
    if state.ready and ready_workers then
        ready_workers:set("ec2-ready " .. tostring(ngx.worker.id()), true)
    end
    return ready
end

-- Any one worker answers the probe, but each polls for itself, and one may get its first nodes seconds after another.
local function are_all_ready()
    local ready = is_ready()
    for id = 0, state.ready and ready_workers and ngx.worker.count() - 1 or -1 do
        ready = ready and ready_workers:get("ec2-ready " .. id) == true
    end
    return ready
end

local function ask(query, timeout, only)
    local reply, err = link.call({
        path = "/v1/feed",
        query = query,
        timeout = timeout,
        max_bytes = MAX_REPLY_BYTES,
        tries = TRIES,
        only = only,
    })
    if reply and reply.status ~= 200 then
        local words = reply.body:sub(1, 200):gsub("%c", " ")
        return nil, ("%s answered %d: %s"):format(reply.controller, reply.status, words)
    end
    return reply, err
end

-- The controllers are asked in order, so that all workers choose the same one if the list names two installations.
local function ask_in_order(query)
    local listed, unset = settings.link()
    local errors = { unset }
    for index, controller in ipairs(listed and listed.controllers or {}) do
        local reply, err = ask(query, PROMPT_TIMEOUT_S, controller.url)
        if reply then
            return reply
        end
        errors[index] = err
    end
    return nil, table.concat(errors, "; ")
end

local function fetch()
    state.problem = link.stranger() or declarations.problem or entries.problem()
    local problem = state.problem and state.problem:sub(1, 400):gsub("[^ -~]", "?")
    if problem then
        complain("needs attention", problem)
    end
    local query = { gateway = gateway, worker = worker, cursor = state.cursor, problem = problem }
    local reply, err
    if link.followed() then
        reply, err = ask(query, POLL_TIMEOUT_S)
    else
        reply, err = ask_in_order(query)
    end
    -- Only the leader knows what each gateway holds, so a standby may give no more than the first nodes.
    return reply or next(known) == nil and ask_in_order({ standby = "true" }), err
end

local function show(copies, controller)
    local request = { method = "POST", path = "/v1/copies", body = copies, timeout = PROMPT_TIMEOUT_S, tries = TRIES }
    request.only = controller
    local reply, err = link.call(request)
    show_failures = reply and reply.status ~= 503 and 0 or show_failures + 1
    if show_failures > 0 and show_failures < MAX_SHOW_FAILURES then
        error("cannot show the controller our copies: " .. (err or "it is not ready"), 0)
    end
end

-- Gives the seconds until the next poll.
local function take(reply, started_at)
    local page, err = entries.parse(reply.body)
    if not page then
        error("the reply of " .. reply.controller .. " changes nothing: " .. err, 0)
    end
    if not page.standby then
        link.follow(reply.controller, reply.installation)
        local copies, shown = entries.copies_before(page)
        if copies then
            show(copies, reply.controller)
            shown()
            return 0
        end
    end
    local current = routes.current()
    is_unsaved = entries.apply(page) or is_unsaved
    is_unsaved = current.is_loaded and entries.sweep(current.names) or is_unsaved
    if writes_cache then
        save_cache()
    end
    is_ready()
    local has_moved = page.cursor ~= state.cursor
    state.cursor, state.polled_at, state.failures, state.error = page.cursor, ngx.time(), 0, nil
    -- A server that answers at once with no news must not be asked again in a tight loop.
    return (has_moved or ngx.now() - started_at >= 1) and 0 or 1
end

local function back_off(problem)
    state.failures, state.error = state.failures + 1, tostring(problem)
    complain("keeping the known nodes", state.error)
    return math.min(MAX_BACKOFF_S, FIRST_BACKOFF_S * 2 ^ (state.failures - 1)) * (1 - math.random() / 2)
end

local function poll(is_wanted)
    local started_at = ngx.now()
    local reply, outcome = fetch()
    if not is_wanted() then
        return
    end
    local ok = false
    if reply then
        ok, outcome = pcall(take, reply, started_at)
    end
    return ok and outcome or back_off(outcome)
end

local _M = {}

function _M.init_worker()
    -- The agent runs both subsystems, and one poller is enough for the cache.
    if ngx.config.subsystem == "stream" and process.type() == "privileged agent" then
        return
    end
    identify()
    cache_file = cache.path()
    load_cache()
    timer.start(poll, WATCHDOG_S)
    -- A worker can also become ready with no reply, as when its routes are loaded after its cache.
    ngx.timer.every(READY_CHECK_S, is_ready)
    if writes_cache then
        ngx.timer.every(SAVE_S, function(premature)
            return premature or ngx.worker.exiting() or save_cache()
        end)
    end
    if routes.is_standalone() then
        require("apisix.discovery.ec2.upstreams")
        if speaks then
            declarations.start(gateway)
        end
    end
end

function _M.nodes(service_name)
    local entry = known[service_name]
    if entry and entry.nodes[1] then
        return entry.nodes
    end
    local why = entry and " has no nodes" or " is not an upstream that the controller has told of"
    return nil, "discovery.ec2: " .. tostring(service_name) .. why
end

function _M.check_discovery_ready()
    local delays = core.table.try_read_attr(core.config.local_conf(), "discovery", "ec2", "delay_ready") ~= false
    local why = state.error or "the controller has not given them to every worker"
    return not delays or are_all_ready(), "discovery.ec2 lacks nodes: " .. why
end

-- Gives the state of the one worker that serves the call.
function _M.dump_data()
    is_ready()
    local dump = core.table.clone(state)
    dump.gateway, dump.worker, dump.cache_file = gateway, worker, cache_file
    dump.followed, dump.services = link.followed(), known
    return dump
end

return _M
