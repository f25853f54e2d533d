"""Finds the package that a kernel file is a module of."""

from __future__ import annotations

import ast
from pathlib import Path


def import_root(path: Path, tree: ast.Module) -> Path:
    """The folder that a file's imports count from.

    That is its own, as for a script, unless it imports from a package around it, relatively or by
    name. Then it is the one above that package, as for `python -m`.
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
    for inner in range(depth):
        name = folders[inner].name
        is_beside = (path.parent / name).is_dir() or (path.parent / f"{name}.py").is_file()
        if name in names and not is_beside:
            return folders[inner + 1]
    return path.parent
