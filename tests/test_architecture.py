"""The architecture page names only files and folders that exist."""

import re
from pathlib import Path

TOP = Path(__file__).parent.parent
STARTS = [TOP, TOP / "client", TOP / "daemon", TOP / "daemon/cairnd"]
# Under these headings, the page says where paths start.
STARTS_UNDER = {
    "Architecture": "client/cairn_client",
    "A method": "daemon/cairnd/workbench",
    "A kind of evidence": "daemon/cairnd/memory",
    "Memory": "daemon/cairnd/memory",
}


def test_every_path_exists():
    page = re.sub(r"(?s)```.*?```", "", (TOP / "docs/architecture.md").read_text("utf-8"))
    absent = []
    for heading, text in re.findall(r"(?ms)^#+ (.*?)\n(.*?)(?=^#|\Z)", page):
        folder = own = TOP / STARTS_UNDER.get(heading, "")
        for path in re.findall(r"`([a-z_./]+(?:\.py|\.txt|\.toml|/))`", text):
            places = [start / path for start in (folder, own, *STARTS)]
            if found := next(filter(Path.exists, places), None):
                folder = found.parent if found.is_file() else found
            else:
                absent.append(f"{heading}: {path}")
    assert absent == []
