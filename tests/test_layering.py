import ast
from pathlib import Path

import srtf
from srtf.__main__ import COMMANDS

PACKAGE = Path(srtf.__file__).parent
LOWEST_FIRST = [
    "errors",
    "limits",
    "files",
    "progress",
    "overlap",
    "config",
    "media",
    "devices",
    "metrics",
    "losses",
    "data",
    "networks",
    "inference",
    "engine",
    "tasks",
    "detection",
    "evaluation",
    "exporting",
    "command",
    *COMMANDS,
    "__init__",
    "__main__",
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "srtf" and len(name) > 1)


def test_imports_run_one_way():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in PACKAGE.rglob("*.py")
        for part in imported_parts(path)
        if LOWEST_FIRST.index(part)
        > LOWEST_FIRST.index(path.relative_to(PACKAGE).parts[0].removesuffix(".py"))
    ]
    assert upward == []
