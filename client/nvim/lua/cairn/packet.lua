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
  -- A daemon from before an upgrade gives no flags.
  local warnings = record.flags and "" or "[run `cairn restart` for warnings] "
  for _, flag in ipairs(record.flags or {}) do
    warnings = warnings .. "[" .. flag:upper() .. "] "
  end
  return {
    { warnings, "CairnStale" },
    { text.one_line(record.title), "CairnTitle" },
    { " (" .. text.one_line(record.kind) .. ")", "CairnDim" },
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
