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

local function store(file, reference, claim)
  local params = { root = file, title = claim, sources = { reference } }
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
  local function remember(claim)
    if claim and claim:find("%S") then
      unsaved_claim = claim
      if not is_unsaved(buffer) then
        store(file, file .. ":" .. span, claim)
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
