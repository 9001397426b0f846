-- Search as you type, and jump to a claim or to the code that it cites.
local buffers = require("cairn.buffers")
local connection = require("cairn.connection")
local packets = require("cairn.packet")
local panel = require("cairn.panel")
local text = require("cairn.text")

local M = {}

local LIMIT, HEIGHT, ROWS_PER_HIT = 20, 16, 2
local HELP = "Enter: the claim   Ctrl-O: the cited code   Ctrl-Q: quickfix   Esc: close"

local function excerpt_chunks(record)
  local chunks, done = {}, 0
  local function add(upto, highlight)
    local piece = vim.fn.strcharpart(record.excerpt, done, upto - done)
    table.insert(chunks, { text.safe((piece:gsub("[\r\n]+", " "))), highlight })
    done = upto + 1 -- Past the bracket.
  end
  for _, pair in ipairs(record.marks) do
    add(pair[1])
    add(pair[2], "CairnCited")
  end
  add(vim.fn.strchars(record.excerpt))
  return chunks
end

-- The claim that matched. A match in the title or the front matter leads to the first one.
local function hit_of(record)
  local hit = { record = record, line = record.line, claim = record.claims[1] }
  for _, claim in ipairs(record.claims) do
    hit.claim = claim.line <= record.line and claim or hit.claim
  end
  if hit.claim and record.line < hit.claim.line then
    hit.line, hit.chunks = hit.claim.line, { { text.one_line(hit.claim.text) } }
  else
    hit.chunks = excerpt_chunks(record)
  end
  return hit
end

local function go_to_claim(hit)
  buffers.jump(hit.record.file, hit.line)
end

local function go_to_code(hit)
  local found
  for _, source in ipairs(hit.record.sources) do
    local is_own = hit.claim and source.id == hit.claim.primary_source_id
    if source.check and source.check.file and (is_own or not found) then
      found = source.check
    end
  end
  if found then
    buffers.jump(found.file, found.first_line)
  else
    text.notify("this record cites no code that can be found", vim.log.levels.WARN)
  end
end

local function fill_quickfix(_, hits)
  local items = vim.tbl_map(function(hit)
    local said = text.one_line(hit.claim and hit.claim.text or hit.record.title)
    return { filename = hit.record.file, lnum = hit.line, text = said }
  end, hits)
  vim.fn.setqflist({}, " ", { title = "Cairn", items = items })
  vim.cmd("copen")
end

local Picker = {}
Picker.__index = Picker

function Picker:show(hits, remarks)
  local rows = {}
  for _, hit in ipairs(hits) do
    table.insert(rows, packets.headline(hit.record))
    table.insert(rows, vim.list_extend({ { "  " } }, hit.chunks))
  end
  for _, remark in ipairs(remarks) do
    table.insert(rows, { { remark, "CairnDim" } })
  end
  panel.fill(self.list_buffer, rows)
  panel.show_cursor_line(self.list_window, #hits > 0)
  self.hits, self.chosen = hits, 1
  self:move(0)
end

function Picker:move(step)
  if #self.hits > 0 then
    self.chosen = (self.chosen - 1 + step) % #self.hits + 1
    local last = self.chosen * ROWS_PER_HIT
    -- Visit its last row first, so that the whole hit scrolls into view.
    vim.api.nvim_win_set_cursor(self.list_window, { last, 0 })
    vim.api.nvim_win_set_cursor(self.list_window, { last - ROWS_PER_HIT + 1, 0 })
  end
end

function Picker:stop_asking()
  if self.cancel then
    self.cancel()
  end
  self.cancel, self.when_answered = nil, nil
end

function Picker:ask()
  local query = table.concat(vim.api.nvim_buf_get_lines(self.prompt_buffer, 0, -1, false), " ")
  if query == self.query then
    return
  end
  self.query = query
  self:stop_asking()
  if not query:find("%S") then
    return self:show({}, { HELP })
  end
  local params = { root = self.root, query = query, limit = LIMIT, prefix = not query:find("%s$") }
  self.cancel = connection.request("memory.search", params, function(failure, packet)
    local action = self.when_answered
    self.cancel, self.when_answered = nil, nil
    if failure then
      return self:show({}, { text.one_line(failure.message) })
    end
    local hits = vim.tbl_map(hit_of, packets.records(packet))
    local remarks = { #hits == 0 and "No record matches." or "" }
    self:show(hits, vim.list_extend(remarks, packets.caveats(packet)))
    if action then
      self:choose(action)
    end
  end)
end

-- A quick typist presses Enter before the answer to the last letter has come.
function Picker:choose(action)
  self:ask()
  if self.cancel then
    self.when_answered = action
  elseif #self.hits > 0 then
    self:close()
    action(self.hits[self.chosen], self.hits)
  end
end

function Picker:close()
  self:stop_asking()
  if vim.api.nvim_get_current_win() == self.prompt_window then
    vim.cmd("stopinsert")
    pcall(vim.api.nvim_set_current_win, self.origin)
  end
  panel.close(self.prompt_window)
  panel.close(self.list_window)
end

function M.open(words)
  local self = setmetatable({}, Picker)
  self.root, self.origin = buffers.root(), vim.api.nvim_get_current_win()
  self.list_buffer, self.list_window = panel.float(4, HEIGHT, false)
  self.prompt_buffer, self.prompt_window = panel.float(1, 1, true)
  vim.bo[self.prompt_buffer].filetype = "cairn-search"
  vim.api.nvim_buf_set_lines(self.prompt_buffer, 0, -1, false, { text.one_line(words or "") })

  local function bound(method, argument)
    return function()
      method(self, argument)
    end
  end
  for key, action in pairs({
    ["<CR>"] = bound(self.choose, go_to_claim),
    ["<C-o>"] = bound(self.choose, go_to_code),
    ["<C-q>"] = bound(self.choose, fill_quickfix),
    ["<C-n>"] = bound(self.move, 1),
    ["<Down>"] = bound(self.move, 1),
    ["<C-p>"] = bound(self.move, -1),
    ["<Up>"] = bound(self.move, -1),
    ["<Esc>"] = bound(self.close),
    ["<C-c>"] = bound(self.close),
  }) do
    vim.keymap.set({ "i", "n" }, key, action, { buffer = self.prompt_buffer, nowait = true })
  end
  vim.api.nvim_create_autocmd({ "TextChanged", "TextChangedI", "TextChangedP" }, {
    buffer = self.prompt_buffer,
    callback = bound(self.ask),
  })
  panel.on_leaving(self.prompt_buffer, bound(self.close))
  self:ask()
  vim.cmd("startinsert!")
end

return M
