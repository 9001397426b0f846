"""The last line of a command that may have filled the inbox."""

from cairn_client.errors import CairnError
from cairn_client.terminal.arguments import given
from cairn_client.terminal.output import note, one_line
from cairn_client.terminal.waiting import patient_client
from cairn_common.wording import counted

MOST_NAMED = 3


def note_waiting(root: str | None = None) -> None:
    """For one project, or for those with the latest history."""
    try:
        with patient_client() as cairn:
            projects = cairn.inbox.waiting(**given(root=root))["projects"]
    except CairnError as error:  # The command itself has succeeded.
        note(f"What waits in the inbox is not known: {error}")
        return
    for project, total in [*projects.items()][:MOST_NAMED]:
        waits = f"{counted(total, 'item')} {'waits' if total == 1 else 'wait'}"
        note(f"{waits} in the inbox of {one_line(project)}: run `cairn inbox` there.")
    if more := len(projects) - min(len(projects), MOST_NAMED):
        note(f"More wait in {counted(more, 'other project')}.")
