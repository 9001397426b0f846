from support.neovim import Neovim
from support.waiting import wait_until

# Newer than this client are `window/showDocument` and the renewal of lenses, so they are added.
SETUP = """
local folders = ...
told, shown, renewals = {}, {}, 0
local capabilities = vim.lsp.protocol.make_client_capabilities()
capabilities.window.showDocument = { support = true }
capabilities.workspace.codeLens = { refreshSupport = true }
client = vim.lsp.start_client({
  name = "cairn",
  cmd = { "cairn", "lsp" },
  capabilities = capabilities,
  workspace_folders = vim.tbl_map(function(folder)
    return { uri = vim.uri_from_fname(folder), name = folder }
  end, folders),
  init_options = { rememberCommand = "cairn.remember" },
  flags = { debounce_text_changes = 0 },
  on_exit = function(status) exit_status = status end,
  handlers = {
    ["window/showMessage"] = function(_, params) table.insert(told, params.message) end,
    ["window/showDocument"] = function(_, params)
      table.insert(shown, { vim.uri_to_fname(params.uri), params.selection.start.line + 1 })
      return { success = true }
    end,
    ["workspace/codeLens/refresh"] = function()
      renewals = renewals + 1
      return vim.NIL
    end,
  },
})
vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile" }, {
  callback = function(event) vim.lsp.buf_attach_client(event.buf, client) end,
})
"""
REQUEST = """
local method, params = ...
params = vim.tbl_extend("keep", params, vim.lsp.util.make_position_params())
local reply = assert(vim.lsp.get_client_by_id(client).request_sync(method, params, 60000, 0))
assert(not reply.err, vim.inspect(reply.err))
return reply.result
"""


class LspNeovim(Neovim):
    """A headless Neovim without the plugin, whose built-in client runs `cairn lsp`."""

    def __init__(self, folders, scratch, environment):
        super().__init__(folders[0], scratch, environment, options=None)
        self.lua(SETUP, [str(folder) for folder in folders])
        wait_until(lambda: self.lua("return vim.lsp.get_client_by_id(client).initialized"), 90)

    def lua(self, source, *arguments):
        return self.api.exec_lua(source, *arguments)

    def go_to(self, text, offset=0):
        """Put the cursor `offset` characters into the first place that has this text."""
        row, line = next(
            (n, line) for n, line in enumerate(self.api.current.buffer) if text in line
        )
        self.api.current.window.cursor = row + 1, len(line[: line.index(text) + offset].encode())

    def request(self, method, **params):
        return self.lua(REQUEST, method, params or {"unused": True})

    def hover(self, text):
        self.go_to(text)
        return (found := self.request("textDocument/hover")) and found["contents"]["value"]

    def lenses(self):
        found = self.request("textDocument/codeLens")
        return [(lens["range"]["start"]["line"] + 1, lens["command"]["title"]) for lens in found]

    def actions(self, first, last=None, **context):
        """The commands on offer at a line, or for a selection of whole lines, by title."""
        start, end = ({"line": row, "character": 0} for row in (first - 1, last or first - 1))
        found = self.request(
            "textDocument/codeAction",
            range={"start": start, "end": end},
            context={"diagnostics": [], **context},
        )
        return {action["title"]: action["command"] for action in found}

    def execute(self, command):
        self.request("workspace/executeCommand", **command)

    def notices(self):
        return self.lua("return told")
