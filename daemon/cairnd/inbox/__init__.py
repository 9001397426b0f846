"""What waits for the user to keep or dismiss, and what Cairn has done for them."""
