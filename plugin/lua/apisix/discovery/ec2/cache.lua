-- The file that carries a gateway's nodes over a reload or a restart. It is replaced whole, and synced first.
local core = require("apisix.core")
local dir = require("pl.dir")
local ffi = require("ffi")
local lfs = require("lfs")

local ENOENT = 2

local SETTINGS = {
    type = "object",
    properties = { cache_file = { type = "string", minLength = 1 }, delay_ready = { type = "boolean" } },
    additionalProperties = false,
}

-- These get names of our own, since other modules may declare them with other types.
ffi.cdef([[
int ec2_file_number(void *file) asm("fileno");
int ec2_sync_file(int number) asm("fsync");
unsigned int ec2_set_umask(unsigned int mask) asm("umask");
]])

local function sync(file)
    return ffi.C.ec2_sync_file(ffi.C.ec2_file_number(file)) == 0, "cannot sync it"
end

local function write_synced(path, text)
    local file, err = io.open(path, "wb")
    if not file then
        return nil, err
    end
    local ok
    ok, err = file:write(text)
    if ok then
        ok, err = file:flush()
    end
    if ok then
        ok, err = sync(file)
    end
    file:close()
    return ok, err
end

local _M = {}

-- There is always a cache file, since without one every reload would fail requests until the first poll is answered.
function _M.path()
    local settings = core.table.try_read_attr(core.config.local_conf(), "discovery", "ec2")
    local ok, err = core.schema.check(SETTINGS, settings)
    if not ok then
        core.log.error("discovery.ec2: ", err)
    end
    local path = type(settings) == "table" and settings.cache_file
    path = type(path) == "string" and path ~= "" and path or "logs/ec2-discovery.json"
    return path:sub(1, 1) == "/" and path or ngx.config.prefix():gsub("/*$", "/", 1) .. path
end

-- Gives the file's text, or nil if there is no file, or nil and the reason why it cannot be read.
function _M.read(path)
    local file, err, code = io.open(path, "rb")
    if not file then
        return nil, code ~= ENOENT and err or nil
    end
    local text
    text, err = file:read("*a")
    file:close()
    return text, err
end

function _M.exists(path)
    return lfs.attributes(path, "mode") ~= nil
end

-- `writer` tells gateways apart, should several share the file.
function _M.write(path, text, writer)
    local folder = path:match("^(.*)/")
    local draft = ("%s.%s.%d.tmp"):format(path, writer, ngx.worker.pid())
    -- nginx as a daemon has a umask of 0, and whoever can write this file can steer traffic.
    local umask = ffi.C.ec2_set_umask(tonumber("022", 8))
    -- If this fails, so does the write, with a better message.
    pcall(dir.makepath, folder)
    local ok, err = write_synced(draft, text)
    ffi.C.ec2_set_umask(umask)
    if ok then
        ok, err = os.rename(draft, path)
    end
    if not ok then
        os.remove(draft)
    end
    return ok, err
end

return _M
