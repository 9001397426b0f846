"""How a change to cited code bears on one claim. All of it is pure."""
