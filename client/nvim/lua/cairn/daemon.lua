-- Finds and starts the daemon through the `cairn` command, which knows where the socket is.
local options = require("cairn.options")
local uv = vim.uv or vim.loop

local M = {}

local socket_path, watcher

--- Runs `cairn ACTION`, then calls `on_done(complaint, socket_path)`.
function M.run(action, on_done)
  local output, complaint = {}, {}
  local started, job = pcall(vim.fn.jobstart, { options.command, action, "--json" }, {
    stdin = "null",
    stdout_buffered = true,
    stderr_buffered = true,
    on_stdout = function(_, lines)
      output = lines
    end,
    on_stderr = function(_, lines)
      complaint = lines
    end,
    on_exit = function(_, status)
      local is_json, result = pcall(vim.json.decode, table.concat(output, "\n"))
      if status == 0 and is_json then
        return on_done(nil, result.socket)
      end
      local reason = vim.trim(table.concat(complaint, " ")):gsub("^cairn: ", "")
      on_done(reason ~= "" and reason or ("`cairn %s` exited with %d"):format(action, status))
    end,
  })
  if not started or job <= 0 then
    vim.schedule(function()
      on_done(("cannot run %s; install Cairn, or set the `command` option"):format(options.command))
    end)
  end
end

function M.stop_watching()
  if watcher then
    watcher:close()
    watcher = nil
  end
end

--- Calls `on_change` when the socket's folder changes, as it does when a daemon starts. No polling.
function M.watch(on_change, on_watching)
  if not socket_path then
    return M.run("socket-path", function(complaint, path)
      socket_path = path
      if complaint then
        on_watching()
      else
        M.watch(on_change, on_watching)
      end
    end)
  end
  M.stop_watching()
  watcher = uv.new_fs_event()
  watcher:start(socket_path:match("^(.*)/"), {}, vim.schedule_wrap(on_change))
  on_watching()
end

return M
