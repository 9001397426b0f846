-- Reads the packets that searches return.
local text = require("cairn.text")

local M = {}

--- The packet's records, each with its own `claims`, `sources` and `conflicts`.
function M.records(packet)
  local by_id = {}
  for _, record in ipairs(packet.candidate_records) do
    record.claims, record.sources, record.conflicts = {}, {}, {}
    by_id[record.id] = record
  end
  for _, claim in ipairs(packet.claims) do
    table.insert(by_id[claim.record_id].claims, claim)
  end
  for _, source in ipairs(packet.primary_sources) do
    table.insert(by_id[source.record_id].sources, source)
  end
  for _, conflict in ipairs(packet.conflicts) do
    for _, id in ipairs(conflict.record_ids) do
      table.insert(by_id[id] and by_id[id].conflicts or {}, conflict)
    end
  end
  return packet.candidate_records
end

--- A record's title with its warnings, as `{text, highlight}` chunks.
function M.headline(record)
  local warnings = ""
  for _, flag in ipairs(record.flags) do
    -- A rejected or deprecated note goes by its own word.
    local has_word = flag == record.status and type(record.stated_status) == "string"
    warnings = warnings .. "[" .. (has_word and record.stated_status or flag):upper() .. "] "
  end
  local section = ""
  if type(record.section) == "table" then
    local file = vim.fn.fnamemodify(record.file, ":.")
    section = (" § %s, %s:%d"):format(record.section.heading, file, record.line)
  end
  local kind = type(record.instruction) == "table" and "instruction" or record.kind
  if record.audience ~= "team" then
    kind = kind .. ", " .. record.audience
  end
  local dead = #(record.dead_mentions or {})
  local outdated = dead > 0 and (" %d dead mention%s"):format(dead, dead > 1 and "s" or "") or ""
  return {
    { warnings, "CairnStale" },
    { text.one_line(record.title), "CairnTitle" },
    { " (" .. text.one_line(kind) .. ")" .. text.safe(section), "CairnDim" },
    { outdated, "CairnStale" },
  }
end

--- What the answer lacks, in sentences.
function M.caveats(packet)
  local sentences = vim.list_slice(packet.omissions)
  local failure = packet.failures[1]
  if failure then
    table.insert(sentences, ("%s: %s; %s"):format(failure.path, failure.reason, failure.fix))
  end
  return vim.tbl_map(text.one_line, sentences)
end

return M
