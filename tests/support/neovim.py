import socket
import subprocess
from pathlib import Path

import pynvim

from support.programs import with_cairn_on_path
from support.waiting import wait_until

PLUGIN = Path(__file__).parents[2] / "client" / "nvim"
SETUP = """
local plugin, options = ...
notices = {}
vim.notify = function(message) table.insert(notices, message) end
vim.opt.runtimepath:prepend(plugin)
vim.cmd("runtime plugin/cairn.lua")
require("cairn").setup(options)
"""
FLOATS = """
local lines = {}
for _, window in ipairs(vim.api.nvim_list_wins()) do
  if vim.api.nvim_win_get_config(window).relative ~= "" then
    vim.list_extend(lines, vim.fn.getbufline(vim.api.nvim_win_get_buf(window), 1, "$"))
  end
end
return lines
"""


def _accepts(address):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(address)) == 0


class Neovim:
    """A headless Neovim driven by keys. It has the plugin, unless `options` is None."""

    def __init__(self, folder, scratch, environment, options):
        address = scratch / "nvim.sock"
        self.process = subprocess.Popen(
            ["nvim", "--headless", "--clean", "-n", "--listen", address],
            cwd=folder,
            env=with_cairn_on_path(environment) | {"NVIM_LOG_FILE": str(scratch / "nvim.log")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(lambda: _accepts(address))
        self.api = pynvim.attach("socket", path=str(address))
        if options is not None:
            self.api.exec_lua(SETUP, str(PLUGIN), options)

    def type(self, keys):
        self.api.input(keys)

    def open(self, file):
        self.api.command(f"edit {self.api.funcs.fnameescape(str(file))}")

    def place(self):
        return tuple(self.api.eval("[expand('%:p'), getline('.')]"))

    def floats(self):
        return "\n".join(self.api.exec_lua(FLOATS))

    def is_connected(self):
        return self.api.exec_lua('return require("cairn.connection").is_open()')

    def marks(self):
        """Each marked line's virtual text."""
        namespace = self.api.api.create_namespace("cairn-marks")
        found = self.api.api.buf_get_extmarks(0, namespace, 0, -1, {"details": True})
        return {
            row + 1: "".join(chunk[0] for chunk in look.get("virt_text", [])).strip()
            for _, row, _, look in found
        }

    def signs(self, *rows):
        """What is drawn in the first column of these rows of the screen."""
        self.api.command("redraw")
        return "".join(self.api.funcs.screenstring(row, 1) for row in rows)

    def diagnostics(self):
        found = self.api.exec_lua("return vim.diagnostic.get(0)")
        return [(item["lnum"] + 1, item["severity"], item["message"]) for item in found]

    def notices(self):
        return self.api.exec_lua("return notices")

    def wait_for_notice(self, words):
        return wait_until(lambda: next((told for told in self.notices() if words in told), None))

    def close(self):
        try:
            messages = self.api.exec_lua('return vim.fn.execute("messages")')
            assert "rror" not in messages and "deprecated" not in messages, messages
        finally:
            self.api.close()
            self.process.terminate()  # It ends its own jobs.
            self.process.wait()
