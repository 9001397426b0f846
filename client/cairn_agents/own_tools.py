"""Cairn's own MCP tools, as far as setup, hooks and the bridge must agree on them."""

SERVER = "cairn"
# These are in the model's first request. An agent may defer the others.
FOR_THE_LOOP = ("search_memory", "remember", "reaffirm_memory", "supersede_memory")
# They read a project's memory or write its records, and `cairn setup` approves them.
APPROVED = (*FOR_THE_LOOP, "get_memory", "memory_for_file", "review_memory", "update_memory")
# They give past conversations, so each call needs the user's word, though they only read.
HISTORY = ("search_history", "get_message", "list_conversations", "review_inbox")
