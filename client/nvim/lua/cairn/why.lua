-- What is known about the line under the cursor, or else about its file.
local buffers = require("cairn.buffers")
local connection = require("cairn.connection")
local packets = require("cairn.packet")
local panel = require("cairn.panel")
local text = require("cairn.text")

local M = {}

local function add_record(rows, record)
  local function add(row, line)
    row.choose = function()
      buffers.jump(record.file, line)
    end
    table.insert(rows, row)
  end
  add(packets.headline(record), record.line)
  for _, claim in ipairs(record.claims) do
    add({ { "  " .. text.one_line(claim.text) } }, claim.line)
  end
  for _, source in ipairs(record.sources) do
    local check = source.check or { state = "unverifiable" }
    local verdict = check.state
    if check.now and check.now ~= source.reference then
      verdict = verdict .. ", now " .. check.now
    end
    add({
      { "  " .. text.one_line(source.reference) .. " ", "CairnDim" },
      { text.one_line(verdict), check.stale and "CairnStale" or "CairnDim" },
    }, source.line)
  end
  for _, conflict in ipairs(record.conflicts) do
    add({ { "  " .. text.one_line(conflict.reason), "CairnStale" } }, 1)
  end
end

local function ask(file, line)
  local params = { root = file, path = file, line = line }
  connection.request("memory.for_path", params, function(failure, packet)
    if text.failed(failure) then
      return
    elseif #packet.record_ids == 0 and line then
      return ask(file)
    elseif #packet.record_ids == 0 then
      return text.notify("no record cites this file")
    end
    local rows = { { { "Records that cite " .. text.one_line(packet.query), "CairnDim" } } }
    for _, record in ipairs(packets.records(packet)) do
      table.insert(rows, {})
      add_record(rows, record)
    end
    for _, caveat in ipairs(packets.caveats(packet)) do
      table.insert(rows, { { caveat, "CairnDim" } })
    end
    panel.open(rows)
  end)
end

function M.open()
  local file = buffers.file_of(0)
  if not file then
    return text.notify("this buffer is not a file", vim.log.levels.WARN)
  end
  -- Unsaved lines are not the ones that the daemon sees.
  ask(file, not vim.bo.modified and vim.fn.line(".") or nil)
end

return M
