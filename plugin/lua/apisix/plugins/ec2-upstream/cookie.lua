-- The format of the sticky cookie. Every release must read what the earlier ones set, or an upgrade would lose
-- sessions.
--
-- The value is a list of sessions, joined by "~", since upstreams on one host may declare the same cookie name. A
-- session is SCOPE.NODE.EXPIRY.CHECK: hashes of the upstream's name and of the node, a Unix time or 0 for the browser's
-- session, and a hash of those three. Nothing in it is secret. The check only makes an altered session count as none.
local MAX_SESSIONS = 8
local MAX_BYTES = 512
local NODE_LENGTH, CHECK_LENGTH = 16, 8
local DOT, TILDE = (".~"):byte(1, 2)

local function digest(text, length)
    return ngx.md5(text):sub(1, length)
end

local function encode(session)
    local text = ("%s.%s.%d"):format(session.scope, session.node, session.expiry)
    return text .. "." .. digest(text, CHECK_LENGTH)
end

local function is_live(expiry, now)
    return expiry == 0 or (expiry > now and expiry < 2 ^ 53)
end

local _M = {}

-- identity: an instance id, or the address of a node that has none.
function _M.node_hash(scope, identity)
    return digest(scope .. "/" .. identity, NODE_LENGTH)
end

-- Gives the node and the expiry of this scope's session, if the cookie has a valid one. It runs for every request, so
-- it uses no pattern, which LuaJIT would not compile.
function _M.read(value, scope, now)
    local first = value and #value <= MAX_BYTES and value:find(scope, 1, true)
    if not first or (first > 1 and value:byte(first - 1) ~= TILDE) then
        return nil
    end
    local last = (value:find("~", first, true) or #value + 1) - 1
    local node_at, dot_at = first + #scope + 1, last - CHECK_LENGTH
    local expiry = tonumber(value:sub(node_at + NODE_LENGTH + 1, dot_at - 1))
    if not (expiry and is_live(expiry, now) and value:byte(dot_at) == DOT) then
        return nil
    end
    if digest(value:sub(first, dot_at - 1), CHECK_LENGTH) == value:sub(dot_at + 1, last) then
        return value:sub(node_at, node_at + NODE_LENGTH - 1), expiry
    end
end

-- Gives a list of the valid sessions { scope, node, expiry } of all other scopes.
function _M.others(value, scope, now)
    local others = {}
    if not value or #value > MAX_BYTES then
        return others
    end
    for text in value:gmatch("[^~]+") do
        local its_scope, node, expiry = text:match("^(%x+)%.(%x+)%.(%d+)%.%x+$")
        local session = its_scope and { scope = its_scope, node = node, expiry = tonumber(expiry) }
        local is_valid = session and encode(session) == text and is_live(session.expiry, now)
        if is_valid and its_scope ~= scope and #others < MAX_SESSIONS - 1 then
            table.insert(others, session)
        end
    end
    return others
end

-- Gives a Set-Cookie header that holds these sessions for as long as any of them lasts. With none, it ends the cookie.
function _M.header(name, sessions, now, same_site, is_secure)
    local first = sessions[1]
    local value, expiry = first and encode(first) or "", first and first.expiry or 0
    for index = 2, #sessions do
        value, expiry = value .. "~" .. encode(sessions[index]), math.max(expiry, sessions[index].expiry)
    end
    local lifetime = ""
    if expiry > 0 or #sessions == 0 then
        lifetime = ("; Max-Age=%d"):format(math.max(0, expiry - now))
    end
    -- Browsers refuse these cookies unless they are marked as secure.
    is_secure = is_secure or same_site:lower() == "none" or name:sub(1, 9) == "__Secure-" or name:sub(1, 7) == "__Host-"
    return ("%s=%s; Path=/%s; HttpOnly; SameSite=%s%s"):format(
        name, value, lifetime, same_site, is_secure and "; Secure" or "")
end

-- Reads one of the application's Set-Cookie headers. Gives its name, its expiry as a session has it, and its SameSite.
function _M.parse_header(header, now)
    local name, value = header:match("^%s*([^=;%s]+)%s*=%s*([^;]*)")
    local attributes = {}
    for key, text in header:gmatch(";%s*([^=;%s]+)%s*=%s*([^;]*[^;%s])") do
        attributes[key:lower()] = text
    end
    local max_age = tonumber((attributes["max-age"] or ""):match("^%-?%d+$"))
    -- Many servers write the date with dashes, which nginx reads only if the year has two digits.
    local expires = ngx.parse_http_time(((attributes.expires or ""):gsub("%-(%a+)%-(%d%d%d%d)", " %1 %2")))
    local ends_at = value == "" and now or max_age and now + math.min(max_age, 2 ^ 31) or expires
    return name, ends_at and math.max(1, ends_at) or 0, (attributes.samesite or ""):match("^%a+$")
end

return _M
