-- Buffers and their files: finding them, opening them, and asking the daemon about them.
local connection = require("cairn.connection")
local text = require("cairn.text")
local uv = vim.uv or vim.loop

local M = {}

--- The buffer's file, or nil for a terminal, a help page, a remote file and the like.
function M.file_of(buffer)
  local name = vim.api.nvim_buf_get_name(buffer)
  if vim.bo[buffer].buftype == "" and name:sub(1, 1) == "/" then
    return uv.fs_realpath(name) or name
  end
end

--- The `root` for a call made from the current buffer.
function M.root()
  return M.file_of(0) or vim.fn.getcwd()
end

--- A submodule without a memory of its own uses that of the repository around it.
local function is_submodule(folder)
  local file = io.open(folder .. "/.git")
  local line = file and file:read("*l") or ""
  if file then
    file:close()
  end
  return line:find("/modules/", 1, true) ~= nil and line:find("/worktrees/[^/]*$") == nil
end

--- While Codex's sandbox runs a command, it keeps an empty `.git` in its working folder.
local function has_git(folder)
  local found = uv.fs_stat(folder .. "/.git")
  return found and (found.type == "file" or uv.fs_stat(folder .. "/.git/HEAD"))
end

--- Whether the buffer's checkout has a memory. Merely opening other files must not register theirs.
function M.has_memory(buffer)
  local folder = M.file_of(buffer)
  while folder and folder ~= "" do
    folder = folder:match("^(.*)/")
    if uv.fs_stat(folder .. "/.agent-memory") then
      return true
    elseif has_git(folder) and not is_submodule(folder) then
      break
    end
  end
  return false
end

--- Opens a file at a line, and leaves a way back in the jump list.
function M.jump(file, line)
  local buffer = vim.fn.bufadd(vim.fn.fnamemodify(file, ":."))
  vim.bo[buffer].buflisted = true
  vim.cmd("normal! m'")
  local opened, complaint = pcall(vim.cmd, "hide buffer " .. buffer)
  if not opened then
    return text.notify(complaint, vim.log.levels.ERROR)
  end
  vim.api.nvim_win_set_cursor(0, { math.min(line or 1, vim.api.nvim_buf_line_count(0)), 0 })
  vim.cmd("normal! zvzz")
end

--- Returns `ask(buffer, params, on_result)`, which keeps only a buffer's latest call in flight.
--- The daemon reads files on disk, so an answer is dropped unless the buffer is as it was saved.
function M.asker(method)
  local cancels = {}
  return function(buffer, params, on_result)
    if cancels[buffer] then
      cancels[buffer]()
      cancels[buffer] = nil
    end
    if vim.bo[buffer].modified then
      return
    end
    local tick = vim.api.nvim_buf_get_changedtick(buffer)
    cancels[buffer] = connection.request(method, params, function(failure, result)
      cancels[buffer] = nil
      local is_loaded = vim.api.nvim_buf_is_loaded(buffer)
      if not failure and is_loaded and vim.api.nvim_buf_get_changedtick(buffer) == tick then
        on_result(result)
      end
    end, { quiet = true })
  end
end

return M
