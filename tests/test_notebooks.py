from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

LAST_WORDS = {
    "detect": "characters",
    "finetune": "F1 after",
    "serve": "same boxes: True",
    "card": "7946 0321\nE-mail: morgan@example.com\nHid 2 places",
}


@pytest.mark.parametrize("name", LAST_WORDS)
def test_a_notebook_runs_in_its_short_mode(name, tmp_path, monkeypatch):
    monkeypatch.setenv("CPN_TF_SHORT", "1")
    notebook = nbformat.read(Path(__file__).parents[1] / f"notebooks/{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert LAST_WORDS[name] in "".join(output.get("text", "") for output in outputs)
