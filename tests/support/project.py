import os
import subprocess

GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


class Project:
    def __init__(self, path):
        self.path = path.resolve()
        self.root = str(self.path)
        self.records = self.path / ".agent-memory" / "records"

    @classmethod
    def create(cls, path):
        path.mkdir(parents=True)
        project = cls(path)
        project.git("init", "--initial-branch=main")
        return project

    def git(self, *arguments, **options):
        return subprocess.run(
            ["git", *map(str, arguments)],
            cwd=self.path,
            env=os.environ | GIT_ENVIRONMENT,
            check=True,
            capture_output=True,
            text=True,
            **options,
        ).stdout.strip()

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def record(self, name, content):
        return self.write(self.records / name, content)

    def commit(self, message="Change"):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
