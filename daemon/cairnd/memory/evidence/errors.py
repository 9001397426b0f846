"""Why a question about cited code has no answer. The text of each is the reason."""


class Unverifiable(Exception):
    """There is nothing to compare, and asking again will not help."""


class NoAnswer(Exception):
    """It says nothing about the question, which may have an answer later."""


class GitFailed(NoAnswer):
    pass


class OutOfTime(NoAnswer):
    def __init__(self) -> None:
        super().__init__("the check ran out of time; `cairn check --timeout` allows more")
