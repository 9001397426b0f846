-- Writes a record whose source is some lines of the current file.
local buffers = require("cairn.buffers")
local connection = require("cairn.connection")
local text = require("cairn.text")

local M = {}

-- A claim that could not be stored comes back at the next prompt.
local unsaved_claim

local function is_unsaved(buffer)
  if vim.bo[buffer].modified then
    text.notify("save the file first: a record cites the lines on disk", vim.log.levels.WARN)
  end
  return vim.bo[buffer].modified
end

-- Vim's strings cannot hold a NUL.
local function sha256(bytes)
  return vim.fn.sha256((bytes:gsub("%z", "")))
end

--- The file may change while the claim is typed. By these hashes the daemon finds the lines.
local function selection_of(buffer, file, first, last)
  local saved = io.open(file, "rb")
  local bytes = saved and saved:read("*a") or ""
  if saved then
    saved:close()
  end
  local lines = vim.api.nvim_buf_get_lines(buffer, first - 1, last, false)
  return { lines_hash = sha256(table.concat(lines, "\n")), file_hash = sha256(bytes) }
end

local function store(file, source, claim)
  local params = { root = file, title = claim, sources = { source } }
  connection.request("memory.create", params, function(failure, record)
    if text.failed(failure) then
      return
    end
    unsaved_claim = nil
    local similar = record.similar[1] and ("; it is like " .. record.similar[1].id) or ""
    text.notify("remembered " .. record.sources[1].reference .. similar)
  end)
end

function M.lines(first, last, words)
  local buffer, file = vim.api.nvim_get_current_buf(), buffers.file_of(0)
  if not file then
    return text.notify("this buffer is not a file", vim.log.levels.WARN)
  end
  local span = first == last and tostring(first) or ("%d-%d"):format(first, last)
  local selection = selection_of(buffer, file, first, last)
  local function remember(claim)
    if claim and claim:find("%S") then
      unsaved_claim = claim
      if not is_unsaved(buffer) then
        store(file, { reference = file .. ":" .. span, selection = selection }, claim)
      end
    end
  end
  if words and words ~= "" then
    remember(words)
  elseif not is_unsaved(buffer) then
    local prompt = ("Remember about %s:%s: "):format(vim.fn.expand("%:t"), span)
    vim.ui.input({ prompt = prompt, default = unsaved_claim }, remember)
  end
end

return M
