"""Finds the package that a kernel file is a module of."""

from __future__ import annotations

import ast
import sys
from pathlib import Path


def import_root(path: Path, tree: ast.Module) -> Path:
    """The folder that a file's imports count from.

    That is its own, as for a script, unless it imports from a package around it, relatively or by
    name. Then it is the one above that package, as for `python -m`. A file that imports a
    neighbour by its bare name is a script.
    """
    levels, names = [0], set[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.level:
            levels.append(node.level)
        elif isinstance(node, ast.ImportFrom):
            names.add(str(node.module).partition(".")[0])
    folders, depth = path.parents, min(max(levels), len(path.parents) - 1)
    while depth + 1 < len(folders) and (folders[depth] / "__init__.py").is_file():
        depth += 1
    if max(levels):
        return folders[depth]
    names -= {"nki", *sys.stdlib_module_names}
    if any(
        (path.parent / name).is_dir() or (path.parent / f"{name}.py").exists() for name in names
    ):
        return path.parent
    return next((folder.parent for folder in folders[:depth] if folder.name in names), path.parent)
