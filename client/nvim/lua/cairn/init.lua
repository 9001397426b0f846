-- Wires the plugin's parts to the editor: the :Cairn command, autocommands and highlights.
local approvals = require("cairn.approvals")
local buffers = require("cairn.buffers")
local connection = require("cairn.connection")
local diagnostics = require("cairn.diagnostics")
local marks = require("cairn.marks")
local options = require("cairn.options")
local text = require("cairn.text")

local M = {}

local BURST_MS = 50
local HIGHLIGHTS = {
  CairnCited = "DiagnosticInfo",
  CairnStale = "DiagnosticWarn",
  CairnTitle = "Title",
  CairnDim = "Comment",
  CairnSelected = "Visual",
}

--- Calls any method: `on_reply(error, result)`. Returns a function that cancels the call.
M.request = connection.request

local function refresh(buffer)
  if buffers.has_memory(buffer) then
    marks.refresh(buffer)
    diagnostics.refresh(buffer)
  end
end

local is_refresh_due = false

-- A hidden buffer is refreshed when it is entered.
local function refresh_visible()
  if is_refresh_due then
    return
  end
  is_refresh_due = true
  vim.defer_fn(function()
    is_refresh_due = false
    local seen = {}
    for _, window in ipairs(vim.api.nvim_list_wins()) do
      seen[vim.api.nvim_win_get_buf(window)] = true
    end
    vim.tbl_map(refresh, vim.tbl_keys(seen))
  end, BURST_MS)
end

function M.setup(chosen)
  for name, value in pairs(chosen or {}) do
    if options[name] == nil then
      text.notify("there is no option " .. name, vim.log.levels.WARN)
    else
      options[name] = value
    end
  end
  refresh_visible()
end

local ACTIONS = {
  search = function(words)
    require("cairn.search").open(words)
  end,
  why = function()
    require("cairn.why").open()
  end,
  remember = function(words, command)
    require("cairn.remember").lines(command.line1, command.line2, words)
  end,
  approvals = approvals.open,
  marks = function()
    M.setup({ marks = not options.marks })
  end,
}

local function action_names(prefix)
  local names = vim.tbl_filter(function(name)
    return vim.startswith(name, prefix)
  end, vim.tbl_keys(ACTIONS))
  table.sort(names)
  return names
end

local function run(command)
  local name, words = command.args:match("^%s*(%S*)%s*(.-)%s*$")
  local action = ACTIONS[name == "" and "search" or name]
  if action then
    action(words, command)
  else
    local known = table.concat(action_names(""), ", ")
    text.notify(("there is no action %s; use one of %s"):format(name, known), vim.log.levels.ERROR)
  end
end

local function define_highlights()
  for name, like in pairs(HIGHLIGHTS) do
    vim.cmd(("highlight default link %s %s"):format(name, like))
  end
end

local has_started = false

local function visit()
  if not has_started and options.autostart and buffers.has_memory(0) then
    has_started = true -- Only once, so that a daemon that the user stops stays stopped.
    connection.open({ start = true })
  else
    connection.open()
  end
  refresh_visible()
end

function M.attach()
  vim.api.nvim_create_user_command("Cairn", run, {
    nargs = "*",
    range = true,
    desc = "Search and add to the project's memory",
    complete = function(prefix, line)
      return line:match("Cairn%s+%S*$") and action_names(prefix) or {}
    end,
  })
  define_highlights()

  local group = vim.api.nvim_create_augroup("cairn", { clear = true })
  local function on(events, callback)
    vim.api.nvim_create_autocmd(events, { group = group, callback = callback })
  end
  on("ColorScheme", define_highlights)
  on({ "BufEnter", "BufReadPost", "BufWritePost", "FocusGained" }, function()
    if buffers.has_memory(0) then
      vim.schedule(visit)
    end
  end)

  connection.follow("memory", refresh_visible)
  connection.follow("approvals", approvals.announce)
  vim.schedule(visit) -- After the user's `setup`, and also when the plugin is loaded late.
end

return M
