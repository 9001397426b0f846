"""What an agent is told, unasked, at each moment of its work. It builds on the other features."""
