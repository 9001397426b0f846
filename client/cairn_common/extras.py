"""What to say when an optional part of Cairn is not installed."""


def needs_extra(what: str, extra: str) -> str:
    # Cairn is on no package index, so its bare name could fetch somebody else's package.
    return (
        f"{what} needs Cairn's `{extra}` extra: install Cairn again with [{extra}] after its"
        f" folder or wheel, as in `pip install '.[{extra}]'`"
    )
