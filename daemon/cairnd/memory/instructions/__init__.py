"""Standing instructions: which of them a brief gives, and what an agent may do with them."""
