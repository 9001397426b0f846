"""Pure rules about source code: its definitions, and which changes are only cosmetic."""
