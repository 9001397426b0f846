-- A record's problems, and its evidence that is not intact, as diagnostics.
local buffers = require("cairn.buffers")
local options = require("cairn.options")
local text = require("cairn.text")

local M = {}

local namespace = vim.api.nvim_create_namespace("cairn")
local ask = buffers.asker("memory.check")

local function diagnostics_of(report)
  local severity = vim.diagnostic.severity
  local by_state = { missing = severity.ERROR, changed = severity.WARN, moved = severity.HINT }
  local found = {}
  local function add(line, level, message)
    table.insert(found, {
      lnum = (line or 1) - 1,
      col = 0,
      severity = level,
      source = "cairn",
      message = text.one_line(message),
    })
  end
  for _, problem in ipairs(report.problems) do
    add(problem.line, severity.ERROR, problem.reason .. "; " .. problem.fix)
  end
  for _, finding in ipairs(report.evidence) do
    local check = finding.check
    if by_state[check.state] then
      local now = check.now ~= finding.reference and check.now
      local detail = now and (", now " .. now) or check.reason and (": " .. check.reason) or ""
      add(finding.line, by_state[check.state], finding.reference .. " " .. check.state .. detail)
    end
  end
  return found
end

function M.refresh(buffer)
  if not options.diagnostics then
    return vim.diagnostic.reset(namespace, buffer)
  end
  local file = buffers.file_of(buffer)
  local suffix = file:lower():match("%.(%w+)$")
  if suffix == "md" or suffix == "markdown" or file:find("/.agent-memory/", 1, true) then
    ask(buffer, { root = file, paths = { file } }, function(report)
      vim.diagnostic.set(namespace, buffer, diagnostics_of(report))
    end)
  end
end

return M
