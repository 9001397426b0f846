"""The real model for search by meaning, which `make model` downloads."""

from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".venv/cairn/model"
ABSENT = "the model is not downloaded; `make model` fetches it from Hugging Face"


def turn_on(daemon):
    daemon.cli("setup", "semantic", "--model", FOLDER)
