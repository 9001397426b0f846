-- Announces the tool calls that agents wait on, and takes the user's answer.
local connection = require("cairn.connection")
local options = require("cairn.options")
local panel = require("cairn.panel")
local text = require("cairn.text")

local M = {}

local PENDING = { status = "pending", limit = 1000 }

local announced = {}

function M.announce(event)
  if not options.announce_approvals or (event and event.status ~= "pending") then
    return
  end
  connection.request("approvals.list", PENDING, function(failure, page)
    if failure then
      return
    end
    local before, newest = announced, nil
    announced = {}
    for _, approval in ipairs(page.items) do
      announced[approval.id] = true
      if not before[approval.id] then
        newest = approval
      end
    end
    if newest then
      -- Short, since a message that wraps would stop the editor at a prompt.
      local tool = vim.fn.strcharpart(newest.tool, 0, 20)
      text.notify(("an agent asks to use %s; :Cairn approvals"):format(tool), vim.log.levels.WARN)
    end
  end, { quiet = true })
end

local function answer_row(approval, label, effect, scope)
  local function choose()
    local params = { id = approval.id, effect = effect, scope = scope }
    connection.request("approvals.answer", params, function(failure, decided)
      if not text.failed(failure) then
        text.notify(("approval %d is %s: %s"):format(decided.id, decided.status, decided.reason))
      end
    end)
  end
  return { { "  > " .. label, "CairnCited" }, choose = choose }
end

local function add_approval(rows, approval)
  table.insert(rows, {})
  table.insert(rows, {
    { text.one_line(("%d  %s"):format(approval.id, approval.tool)), "CairnTitle" },
    { " in " .. text.one_line(approval.root), "CairnDim" },
  })
  -- All of it, line by line: the user answers for exactly this.
  for _, field in ipairs({ "command", "path" }) do
    for _, line in ipairs(approval[field] and vim.split(approval[field], "\n") or {}) do
      table.insert(rows, { { "  │ ", "CairnDim" }, { text.safe(line) } })
    end
  end
  table.insert(rows, answer_row(approval, "Deny", "deny", "once"))
  table.insert(rows, answer_row(approval, "Allow", "allow", "once"))
  if approval.run_id then
    local group = text.one_line(approval.group_key) .. " for the rest of the run"
    table.insert(rows, answer_row(approval, "Deny " .. group, "deny", "group"))
    table.insert(rows, answer_row(approval, "Allow " .. group, "allow", "group"))
  end
end

-- The cursor starts on the heading, so a key that was meant for the file answers nothing.
function M.open()
  connection.request("approvals.list", PENDING, function(failure, page)
    if text.failed(failure) then
      return
    elseif #page.items == 0 then
      return text.notify("no approval is pending")
    end
    local rows = { { { "Move to an answer and press Enter; q closes.", "CairnDim" } } }
    for _, approval in ipairs(page.items) do
      add_approval(rows, approval)
    end
    panel.open(rows)
  end)
end

return M
