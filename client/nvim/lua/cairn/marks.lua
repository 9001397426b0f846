-- Marks the lines that records cite, and shows which of them have gone stale.
local buffers = require("cairn.buffers")
local options = require("cairn.options")
local packets = require("cairn.packet")
local text = require("cairn.text")

local M = {}

local MOST_RECORDS = 500
local CITED = { sign_text = "│", sign_hl_group = "CairnCited", priority = 5 }
local STALE = { sign_text = "!", sign_hl_group = "CairnStale", priority = 9 }

local namespace = vim.api.nvim_create_namespace("cairn-marks")
local ask = buffers.asker("memory.for_path")

-- Code that is gone has no place now, so it is known by the path that it was cited under.
local function cites(source, packet)
  local check = source.check
  if check and check.file then
    return check.file == packet.index.root .. "/" .. packet.query
  end
  local reference = source.reference:gsub("^%./", "")
  return vim.startswith(reference, packet.query)
    and reference:sub(#packet.query + 1):match("^[^:# ]") == nil
end

-- A citation of the whole file, or of lines that are gone, is shown on the first line.
local function citations_in(packet, line_count)
  local citations = {}
  for _, record in ipairs(packets.records(packet)) do
    local is_history = vim.tbl_contains(record.flags or {}, "superseded")
    for _, source in ipairs(is_history and {} or record.sources) do
      if cites(source, packet) then
        local check = source.check or {}
        table.insert(citations, {
          first = math.min(check.first_line or 1, line_count),
          last = math.min(check.last_line or 1, line_count),
          is_stale = check.stale,
          state = check.state,
          title = text.one_line(record.title),
        })
      end
    end
  end
  return citations
end

local function label(citation)
  if citation.is_stale then
    return { ("  stale (%s): %s"):format(citation.state, citation.title), "CairnStale" }
  end
  local doubt = citation.state == "unverifiable" and "unverified: " or ""
  return { "  " .. doubt .. citation.title, "CairnDim" }
end

local function draw(buffer, packet)
  local signs, labels = {}, {}
  for _, citation in ipairs(citations_in(packet, vim.api.nvim_buf_line_count(buffer))) do
    for line = citation.first, citation.last do
      signs[line] = citation.is_stale and STALE or signs[line] or CITED
    end
    local chunks = labels[citation.first] or {}
    table.insert(chunks, citation.is_stale and 1 or #chunks + 1, label(citation))
    labels[citation.first] = chunks
  end
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for line, sign in pairs(signs) do
    local chunks = options.virtual_text and labels[line] or nil
    local look = vim.tbl_extend("keep", sign, { virt_text = chunks })
    vim.api.nvim_buf_set_extmark(buffer, namespace, line - 1, 0, look)
  end
end

function M.refresh(buffer)
  if not options.marks then
    return vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  end
  local file = buffers.file_of(buffer)
  ask(buffer, { root = file, path = file, limit = MOST_RECORDS }, function(packet)
    if options.marks then
      draw(buffer, packet)
    end
  end)
end

return M
