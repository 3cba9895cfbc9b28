-- Sends this worker's counts to the controller from a timer, about once a second or as the controller asks. One report
-- is under way at a time, and a lost one is not sent again, so a slow controller costs no request and no memory.
--
-- One worker's reports also carry the digests of what the gateway holds, and it reports early when a route changes.
local core = require("apisix.core")
local digests = require("apisix.plugins.ec2-upstream.digests")
local identity = require("apisix.plugins.ec2-upstream.identity")
local link = require("apisix.plugins.ec2-upstream.link")
local process = require("ngx.process")
local settings = require("apisix.plugins.ec2-upstream.settings")
local tally = require("apisix.plugins.ec2-upstream.tally")
local timer = require("apisix.plugins.ec2-upstream.timer")
local tries = require("apisix.plugins.ec2-upstream.tries")

local TIMEOUT_S = 3
-- A load balancer may stand for all replicas, and lead to a standby first.
local TRIES = 3
local MIN_WAIT_S, MAX_WAIT_S = 0.2, 60
-- An idle worker still reports, so that the controller can tell no requests from no news. The controller closes a
-- connection that has been idle for 5 s. The worker that sends digests never skips a report, since they soon expire.
local IDLE_S = 3.5
local RETRY_S = 1
-- The wait after a refusal, such as by a controller that has no gateway_key. Nothing is counted meanwhile.
local REFUSED_S = 10
local WATCHDOG_S = 2 * MAX_WAIT_S
local REPEAT_LOG_S = 60
-- How often the digests are compared with the last ones sent, and the least time between two early reports.
local LOOK_S, EARLY_GAP_S = 0.1, 0.5

local counts, gateway, leader
local sent_at, early_at, logged_at = 0, 0, 0
local is_sending = false
-- The digests in the last report. It is nil in a worker that sends none.
local told

local function complain(problem)
    if ngx.now() - logged_at >= REPEAT_LOG_S then
        logged_at = ngx.now()
        core.log.warn("ec2-upstream: traffic is not being reported: ", problem)
    end
end

-- Digests depend on APISIX's internal state. After an error in them, the reports go on without digests.
local function with_digests(action)
    local ok, result = pcall(action, told)
    if ok then
        return result
    end
    told = nil
    core.log.error("ec2-upstream: going on without telling the controller of changed routes: ", result)
end

local function body_of(counted)
    told = told and with_digests(digests.all)
    return assert(core.json.encode({
        gateway = gateway,
        worker = identity.worker(),
        zone = settings.zone(),
        traffic = setmetatable(tally.list(counted), core.json.array_mt),
        digests = told,
        newest = told and digests.newest(),
    }))
end

-- Gives the seconds until the next report.
local function send()
    if leader and not told and counts and counts.cells == 0 and ngx.now() - sent_at < IDLE_S then
        return 1
    end
    local body = body_of(counts or tally.new())
    counts, sent_at = counts and tally.new(), ngx.now()
    local request = { method = "POST", path = "/v1/reports", body = body, timeout = TIMEOUT_S, tries = TRIES }
    request.only = leader
    local reply, err = link.call(request)
    leader = reply and reply.status == 200 and reply.controller or nil
    if leader then
        counts = counts or tally.new()
        return math.min(MAX_WAIT_S, math.max(MIN_WAIT_S, core.json.decode(reply.body).next_ms / 1000))
    elseif reply and (reply.status == 403 or reply.status == 404) then
        counts = nil
        return REFUSED_S
    end
    complain(err or (reply.body:sub(1, 200):gsub("%c", " ")))
    return RETRY_S
end

local function report()
    is_sending = true
    local ok, outcome = pcall(send)
    is_sending = false
    if not ok then
        complain(outcome)
    end
    return ok and outcome or RETRY_S
end

-- A new declaration must not wait for the next report, which the controller may have put off by many seconds.
local function report_changes(premature, report_now)
    local may_send = not premature and told and leader and not is_sending and ngx.now() - early_at >= EARLY_GAP_S
    if may_send and with_digests(digests.have_declarations_changed) then
        early_at = ngx.now()
        report_now()
    end
end

local function start()
    if process.type() == "privileged agent" or not settings.link() then
        return
    end
    counts, gateway = tally.new(), identity.gateway()
    tries.watch(function(field, upstream, address, outcome, ms)
        return counts and tally.add(counts, field, upstream, address, outcome, ms)
    end)
    local report_now = timer.start(report, WATCHDOG_S)
    if digests.are_wanted() then
        told = {}
        ngx.timer.every(LOOK_S, report_changes, report_now)
    end
end

local _M = {}

function _M.install()
    local apisix, phase = require("apisix"), ngx.config.subsystem .. "_init_worker"
    local init_worker = apisix[phase]
    apisix[phase] = function(...)
        init_worker(...)
        local ok, err = pcall(start)
        if not ok then
            core.log.error("ec2-upstream: going on without reports of traffic: ", err)
        end
    end
end

return _M
