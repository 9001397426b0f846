-- JSON-RPC on the daemon's socket, one JSON text per line. Nothing here waits.
local daemon = require("cairn.daemon")
local text = require("cairn.text")
local writes = require("cairn.writes")
local uv = vim.uv or vim.loop

local M = {}

local ANSWER_MS = 30000
local SHORTEST_PAUSE_MS, LONGEST_PAUSE_MS = 250, 30000
local NULL_AS_NIL = { luanil = { object = true, array = true } }

local pipe -- Set while connected.
local attempt -- Set while connecting: whether it may start the daemon, and what was asked since.
local is_retry_due, pause_ms = false, SHORTEST_PAUSE_MS
local calls, last_id = {}, 0
local followers = {}

local function encoded(message)
  message.jsonrpc = "2.0"
  return vim.json.encode(message) .. "\n"
end

local function settle(id, failure, result)
  local call = calls[id]
  if call then
    calls[id] = nil
    call.timer:close()
    call.on_reply(failure, result)
  end
end

local function call_ids()
  local ids = vim.tbl_keys(calls)
  table.sort(ids)
  return ids
end

local function send(call)
  call.tries = call.tries + 1
  pipe:write(call.line)
end

-- Followers hear of a new subscription without an event, and then read afresh what they show.
local function subscribe()
  M.request("subscribe", { topics = vim.tbl_keys(followers) }, function(failure)
    if not failure then
      pause_ms = SHORTEST_PAUSE_MS
      for _, follower in pairs(followers) do
        follower()
      end
    end
  end, { quiet = true })
end

local function receive(line)
  local message = vim.json.decode(line, NULL_AS_NIL)
  if message.method == "event" then
    local topic = message.params.topic:match("^[^:]*")
    if topic == "overflow" then
      subscribe()
    elseif followers[topic] then
      followers[topic](message.params.data)
    end
  elseif message.id then
    settle(message.id, message.error, message.result)
  else
    text.failed(message.error) -- The daemon refuses the connection, or a frame.
  end
end

local function retry_soon()
  if not is_retry_due then
    is_retry_due = true
    vim.defer_fn(function()
      is_retry_due = false
      M.open()
    end, pause_ms)
  end
end

local function lose(lost)
  if pipe ~= lost then
    return
  end
  pipe:close()
  pipe = nil
  for _, id in ipairs(call_ids()) do
    if calls[id] and (calls[id].quiet or calls[id].tries > 1) then
      settle(id, { message = "the daemon closed the connection" })
    end
  end
  if next(calls) then
    M.open({ start = true })
  else
    retry_soon()
  end
  pause_ms = math.min(pause_ms * 2, LONGEST_PAUSE_MS)
end

local function listen(opened)
  local pieces = {}
  opened:read_start(function(_, data)
    if not data then
      opened:read_stop()
      return vim.schedule(function()
        lose(opened)
      end)
    end
    local lines = vim.split(data, "\n", { plain = true })
    for index = 1, #lines - 1 do
      local line = table.concat(pieces) .. lines[index]
      pieces = {}
      vim.schedule(function()
        receive(line)
      end)
    end
    table.insert(pieces, lines[#lines])
  end)
end

local function give_up(complaint)
  local ended = attempt
  attempt = nil
  if ended.next then
    return M.open(ended.next)
  end
  for _, id in ipairs(call_ids()) do
    settle(id, { message = complaint })
  end
end

local function connect(complaint, path)
  if complaint then
    return give_up(complaint)
  end
  local opened = uv.new_pipe(false)
  opened:connect(
    path,
    vim.schedule_wrap(function(failure)
      if failure then
        opened:close()
        return give_up(("cannot reach %s: %s"):format(path, failure))
      end
      pipe, attempt = opened, nil
      daemon.stop_watching()
      listen(opened)
      for _, id in ipairs(call_ids()) do
        send(calls[id])
      end
      subscribe()
    end)
  )
end

--- Connects to a running daemon, now or once there is one. With `start`, it starts one.
function M.open(how)
  local start = how ~= nil and how.start == true
  if pipe then
    return
  elseif attempt then
    if not attempt.start then
      attempt.next = { start = start or (attempt.next ~= nil and attempt.next.start) }
    end
    return
  end
  attempt = { start = start }
  daemon.watch(retry_soon, function()
    -- Merely connecting would wake a socket-activated daemon.
    daemon.run(start and "start" or "status", connect)
  end)
end

-- A key makes the second sending of a write harmless. The caller may use its table again.
local function keyed(params)
  local key = ("nvim-%d-%d-%d-%.0f"):format(os.time(), uv.os_getpid(), last_id, uv.hrtime())
  local copy = vim.tbl_extend("force", {}, params ~= vim.NIL and params or {})
  if copy.idempotency_key == nil or copy.idempotency_key == vim.NIL then
    copy.idempotency_key = key
  end
  return copy
end

--- Calls `on_reply(error, result)` later, and returns a function that cancels the call.
--- A `quiet` call is one that the user did not ask for: it is neither queued nor repeated.
--- Any other starts the daemon, and is sent once more if the connection breaks.
function M.request(method, params, on_reply, how)
  last_id = last_id + 1
  local id = last_id
  params = writes[method] and keyed(params) or params
  local call = {
    line = encoded({ id = id, method = method, params = params }),
    on_reply = on_reply or text.failed,
    quiet = how ~= nil and how.quiet,
    tries = 0,
    timer = uv.new_timer(),
  }
  calls[id] = call
  local function fail_after(delay_ms, message)
    call.timer:start(
      delay_ms,
      0,
      vim.schedule_wrap(function()
        settle(id, { message = message })
      end)
    )
  end

  if not pcall(vim.fn.json_encode, call.line) then -- Unlike vim.json, it checks the encoding.
    fail_after(0, "the text or the file's name is not UTF-8")
  elseif call.quiet and not pipe then
    fail_after(0, "not connected")
  else
    fail_after(ANSWER_MS, ("no answer in %d s; see `cairn doctor`"):format(ANSWER_MS / 1000))
    if pipe then
      send(call)
    else
      M.open({ start = true })
    end
  end

  return function()
    if calls[id] then
      call.on_reply = function() end
      settle(id)
      if pipe then
        pipe:write(encoded({ method = "$/cancelRequest", params = { id = id } }))
      end
    end
  end
end

function M.follow(topic, follower)
  followers[topic] = follower
end

function M.is_open()
  return pipe ~= nil
end

return M
