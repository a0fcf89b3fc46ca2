"""What `import agentwidget` loads."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_importing_loads_nothing_heavy():
    heavy = {"httpx", "databricks.sdk", "mlflow", "narwhals", "pandas", "tqdm", "markdown_it"}
    code = (
        f"import sys; from agentwidget import AgentChat; print(sorted({heavy} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_what_is_listed_as_lazy_is_imported_there_and_not_at_the_start():
    """Python ignores a name that has gone stale, and the start would quietly grow slower."""
    listed = set()
    for file in ROOT.glob("agentwidget/**/*.py"):
        package = ".".join(file.relative_to(ROOT).parts[:-1])
        imported, lazy = set(), []
        for node in ast.parse(file.read_text()).body:
            match node:
                case ast.Import(names):
                    imported |= {alias.name for alias in names}
                case ast.ImportFrom(module, _, level):
                    imported.add(resolve_name("." * level + (module or ""), package))
                case ast.Assign([ast.Name("__lazy_modules__")], value):
                    lazy = ast.literal_eval(value)
        assert set(lazy) <= imported, file
        listed |= {name for name in lazy if name.startswith("agentwidget")}
    code = """if True:
        import sys
        from agentwidget import AgentChat, Session
        AgentChat(Session(lambda m: "", history=[{"role": "user", "content": "Hi"}]))
        print(*sys.modules)
    """  # A session with turns is not connected, which would load its backend on another thread.
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    # These two read that history.
    listed -= {"agentwidget.backends.formats.message_events", "agentwidget.backends.file_parts"}
    assert listed and listed & loaded == (set() if sys.version_info >= (3, 15) else listed)
