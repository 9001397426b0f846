"""A real VS Code: code-server on loopback, shown in a headless Chromium."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from support.daemon import SCRIPTS
from support.waiting import wait_until

EXTENSION = Path(__file__).parents[2] / "client" / "vscode"
PATIENCE_SECONDS = 120
SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": False,
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "telemetry.telemetryLevel": "off",
    "update.mode": "none",
    "workbench.enableExperiments": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
SERVER_OPTIONS = (
    *("--auth=none", "--bind-addr=127.0.0.1:0", "--disable-proxy"),
    *("--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"),
)
# No name resolves, so the page can reach only the server.
BROWSER_OPTIONS = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]


class VsCode:
    def __init__(self, page):
        self.page = page
        self.input = page.locator(".quick-input-widget input[type=text]")

    def shows(self, selector, text=""):
        """Waits for an element with this text, and returns it."""
        found = self.page.locator(selector).filter(has_text=text, visible=True).first
        expect(found).to_be_visible()
        return found

    def lacks(self, selector, text=""):
        expect(self.page.locator(selector).filter(has_text=text, visible=True)).to_have_count(0)

    def run(self, command):
        """Takes it from the palette, and tries again while the window is still loading."""
        row = self.page.locator(".quick-input-list .monaco-list-row").filter(has_text=command)

        def is_listed():
            with suppress(PlaywrightTimeout):
                if self.input.is_visible():  # An open palette keeps its old list.
                    self.input.press("Escape", timeout=5000)
                self.page.keyboard.press("F1")
                self.input.fill(f">{command}", timeout=5000)
                row.first.wait_for(timeout=5000)
                return True

        wait_until(is_listed, PATIENCE_SECONDS)
        row.first.click()
        self.lacks(".quick-input-list .monaco-list-row", command)

    def answer(self, title, text):
        self.shows(".quick-input-title", title)
        self.input.fill(text)
        self.input.press("Enter")


@contextmanager
def vs_code(folder, scratch, environment, settings=None, **view):
    """Opens the folder, with the extension installed from a freshly built .vsix."""
    environment = environment | {"EXTENSIONS_GALLERY": "{}"}
    # conda-forge's launcher takes the first `node`, and works only with the one beside it.
    program = Path(shutil.which("code-server")).resolve()
    environment["PATH"] = f"{program.parent}:{environment['PATH']}"
    server = [program, f"--config={scratch}/config.yaml", f"--user-data-dir={scratch}"]
    server += [f"--extensions-dir={scratch}/extensions"]
    # Extensions get a login shell's PATH, which need not have this `cairn`.
    machine = {"cairn.command": str(SCRIPTS / "cairn")}
    for scope, values in {"User": SETTINGS | (settings or {}), "Machine": machine}.items():
        (scratch / scope).mkdir(parents=True)
        (scratch / scope / "settings.json").write_text(json.dumps(values))
    vsix, log = scratch / "cairn.vsix", scratch / "server.log"
    package = ["npm", "run", "--no-update-notifier", "package", "--", "--out", vsix]
    subprocess.run(package, cwd=EXTENSION, check=True)
    subprocess.run([*server, "--install-extension", vsix], env=environment, check=True)
    with log.open("w") as output:
        process = psutil.Popen([*server, *SERVER_OPTIONS], env=environment, stdout=output)
    try:
        address = wait_until(
            lambda: re.search(r"http://127\.0\.0\.1:\d+/", log.read_text()), PATIENCE_SECONDS
        )
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=BROWSER_OPTIONS
            )
            page = browser.new_page(**view)
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            expect.set_options(timeout=PATIENCE_SECONDS * 1000)
            page.goto(f"{address[0]}?{urlencode({'folder': folder})}")
            try:
                yield VsCode(page)
            except Exception:
                page.screenshot(path=(picture := Path(folder).parent / "failure.png"))
                print(f"The window at the failure: {picture}")
                raise
    finally:
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
