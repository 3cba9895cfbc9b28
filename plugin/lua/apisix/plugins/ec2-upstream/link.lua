-- Calls the leader among the controllers of plugin_attr.ec2-upstream. A call ends by its deadline whatever they do, and
-- the key goes only to a listed address, over TLS only once the certificate has been verified.
--
-- All are asked at once, so one that hangs delays nothing; a standby only says that it is one. Once the gateway
-- follows one installation, the other addresses are told so, and answer only if they belong to it.
local core = require("apisix.core")
local ffi = require("ffi")
local http = require("resty.http")
local settings = require("apisix.plugins.ec2-upstream.settings")

local CONNECT_TIMEOUT_S = 2
local WAIT_SLICE_S = 1
local RETRY_AFTER_S = 0.02
-- The controller closes a connection that has been idle for 5 s.
local IDLE_TIMEOUT_MS = 4000
local CHUNK_BYTES = 65536
local MAX_BODY_BYTES = 32 * 1024 * 1024

-- { url, installation } of the controller that last gave this worker its nodes.
local followed
-- By URL, a sentence for each listed controller that belongs to another installation.
local strangers = {}

-- These get names of our own, since other modules may declare them with other types.
ffi.cdef([[
void *ec2_session_peer(void *session) asm("SSL_SESSION_get0_peer");
int ec2_certificate_has_ip(void *certificate, const char *ip, unsigned int flags) asm("X509_check_ip_asc");
]])

-- nginx verifies the chain, but compares only DNS names, so an address is compared here.
local function handshake(client, host)
    local ip = host:match("^%[(.*)%]$") or (core.utils.parse_ipv4(host) and host)
    local session, err = client:ssl_handshake(nil, not ip and host or nil, true)
    if not session then
        return nil, "TLS failed (" .. tostring(err) .. "); the certificate must name this host, and its authority be in"
            .. " apisix.ssl.ssl_trusted_certificate"
    end
    local certificate = ip and ffi.C.ec2_session_peer(session)
    if ip and (certificate == nil or ffi.C.ec2_certificate_has_ip(certificate, ip, 0) ~= 1) then
        return nil, "TLS failed (the certificate does not name this address)"
    end
    return true
end

local function connect(client, controller)
    client:set_timeout(CONNECT_TIMEOUT_S * 1000)
    local ok, err = client:connect({
        scheme = "http",
        host = controller.host,
        port = controller.port,
        pool = "ec2-upstream " .. controller.url,
    })
    if ok and controller.tls and client:get_reused_times() == 0 then
        return handshake(client, controller.host)
    end
    return ok, err
end

-- It waits a second at a time, so that a long poll ends soon after no one wants it any more.
local function await_response(client, params, call)
    client:set_timeout(WAIT_SLICE_S * 1000)
    local response, err
    repeat
        response, err = client:read_response(params)
    until err ~= "timeout" or call.over or ngx.worker.exiting()
    return response, err
end

local function read_body(client, response, call)
    client:set_timeout(math.min(call.timeout, 10) * 1000)
    local chunks, bytes = {}, 0
    while response.has_body and not call.over do
        local chunk, err = response.body_reader(CHUNK_BYTES)
        if err then
            return nil, "the answer was cut short (" .. err .. ")"
        elseif not chunk then
            break
        end
        bytes = bytes + #chunk
        if bytes > call.max_bytes then
            return nil, "the answer is over " .. call.max_bytes .. " bytes"
        end
        table.insert(chunks, chunk)
    end
    return not call.over and table.concat(chunks) or nil, "too late"
end

-- Gives nil for the leader's answer. Otherwise it gives the reason, and the controller's error code if there is one.
local function objection(response, body)
    local status = response.status
    if status == 204 or status == 304 then
        return nil
    end
    local is_json = tostring(response.headers["Content-Type"]):find("^application/json")
    if is_json and status == 200 then
        return nil
    end
    local failure = is_json and status >= 400 and core.json.decode(body)
    if type(failure) ~= "table" or type(failure.error) ~= "string" or type(failure.message) ~= "string" then
        return "it is no apisix-ec2 controller (HTTP " .. tostring(status) .. ")"
    elseif status == 401 then
        return "it refuses plugin_attr.ec2-upstream.key, which must be its gateway_key or read_key"
    elseif failure.error == "standby" or failure.error == "other-installation" then
        return failure.message, failure.error
    end
end

local function exchange(client, controller, call)
    local params = {
        method = call.method,
        path = controller.prefix .. call.path,
        query = call.query,
        body = call.body,
        headers = {
            ["X-API-KEY"] = call.key,
            ["Content-Type"] = call.body and "application/json",
            ["X-EC2-Revision"] = call.revision,
        },
    }
    local is_followed = followed and followed.url == controller.url
    params.headers["X-Installation"] = followed and not is_followed and followed.installation or nil
    local ok, response, body, err
    ok, err = connect(client, controller)
    if ok then
        ok, err = client:send_request(params)
    end
    if ok then
        response, err = await_response(client, params, call)
    end
    if response then
        body, err = read_body(client, response, call)
    end
    if not body then
        return nil, err
    end
    local words, kind = objection(response, body)
    local installation = response.headers["X-Installation"]
    strangers[controller.url] = kind == "other-installation" and controller.url .. " is listed, but " .. words or nil
    -- The address that is followed may get a new name, as when its state_dir is lost.
    if is_followed and installation and followed.url == controller.url and installation ~= followed.installation then
        followed = { url = controller.url, installation = installation }
    end
    if words then
        return nil, words, kind == "standby"
    end
    return { status = response.status, body = body, controller = controller.url, installation = installation }
end

local function ask(index, controller, call, tries)
    local client = http.new()
    -- The library throws on some answers that are not HTTP.
    local ran, answer, err, is_standby = pcall(exchange, client, controller, call)
    if ran and answer then
        client:set_keepalive(IDLE_TIMEOUT_MS)
        return index, answer
    end
    client:close()
    if is_standby and tries > 1 and not call.over then
        ngx.sleep(RETRY_AFTER_S)
        return ask(index, controller, call, tries - 1)
    end
    return index, nil, tostring(ran and err or answer)
end

local _M = {}

-- Gives the same table until it changes.
function _M.followed()
    return followed
end

-- An address that is no longer listed is not followed, so an operator can move a gateway to another installation.
function _M.follow(url, installation)
    for _, controller in ipairs((settings.link() or {}).controllers or {}) do
        if controller.url == url and not (followed and followed.url == url) then
            followed = { url = url, installation = installation }
        end
    end
end

function _M.stranger()
    local _, sentence = next(strangers)
    return sentence
end

-- request: { path, timeout (seconds, in all), method?, query? (a table), body? (JSON text), max_bytes?, tries?, only? }
-- With revision, which is etcd's, the controller first catches up with the declarations as of that.
-- With only, the controller of that URL is asked, and no other.
-- With tries, an address at which a standby answers is asked again, since a load balancer may stand for all replicas.
-- Gives the leader's { status, body, controller, installation }, which may be a failure such as 404; or nil, and
-- what each controller did. From a timer, make one call in each run: its threads are freed only when the run ends.
function _M.call(request)
    local link, problem = settings.link()
    if not link then
        return nil, problem
    end

    local call = core.table.clone(request)
    call.key, call.max_bytes = link.key, request.max_bytes or MAX_BODY_BYTES
    local deadline = ngx.thread.spawn(function()
        ngx.sleep(call.timeout)
    end)
    local threads, outcomes = {}, {}
    for index, controller in ipairs(link.controllers) do
        outcomes[index] = controller.url .. ": not asked"
        if (call.only or controller.url) == controller.url then
            threads[index] = ngx.thread.spawn(ask, index, controller, call, call.tries or 1)
            outcomes[index] = controller.url .. ": no answer within " .. call.timeout .. " s"
        end
    end

    local answer
    while not answer and next(threads) do
        local pending = {}
        for _, thread in pairs(threads) do
            table.insert(pending, thread)
        end
        local ran, index, given, err = ngx.thread.wait(deadline, unpack(pending))
        if not (ran and index) then
            break
        end
        threads[index], answer = nil, given
        outcomes[index] = link.controllers[index].url .. ": " .. tostring(err)
    end

    -- The others end by themselves: killing a thread would leave the HTTP library's coroutines on its socket.
    call.over = true
    ngx.thread.kill(deadline)
    return answer, not answer and "no controller answered as the leader: " .. table.concat(outcomes, "; ") or nil
end

return _M
