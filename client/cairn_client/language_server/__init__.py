"""`cairn lsp`: the daemon's answers in the Language Server Protocol. It holds no rule."""
