"""Which names each statement of a cell defines, and which it uses. Nothing is run."""

import ast
import copy
import re
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_MAGIC = re.compile(r"^([ \t]*)(?:%%?time(?:it)? +(?=\w)|([%!].*))", re.MULTILINE)


@dataclass(frozen=True)
class Statement:
    source: str
    defines: frozenset[str]
    uses: frozenset[str]
    is_import: bool
    changes: frozenset[str] = frozenset()  # as `a.b = 1`, `a[0] = 1` and `a.append(1)` change a


@lru_cache(maxsize=4096)  # the notebooks of a class have most cells in common
def statements(source: str) -> tuple[Statement, ...]:
    """The top-level statements, with one for each imported name. None, if it is not Python."""
    without_magics = _MAGIC.sub(lambda line: line[1] + ("pass" if line[2] else ""), source)
    for text in (source, without_magics):
        try:
            with warnings.catch_warnings(action="ignore"):
                lines = text.encode().splitlines(keepends=True)
                return tuple(found for node in ast.parse(text).body for found in _read(node, lines))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return ()


def own_names(source: str) -> set[str]:
    """The names that the source defines by other means than an import."""
    return {name for found in statements(source) if not found.is_import for name in found.defines}


def undefined_names(sources: list[str]) -> set[str]:
    """The names that are used before any of these sources defines them."""
    defined: set[str] = set()
    undefined: set[str] = set()
    for statement in (found for source in sources for found in statements(source)):
        undefined |= statement.uses - defined
        defined |= statement.defines
    return undefined


def _read(node: ast.stmt, lines: list[bytes]) -> Iterator[Statement]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            single = copy.copy(node)
            single.names = [alias]
            name = alias.asname or alias.name.split(".")[0]
            yield Statement(ast.unparse(single), frozenset([name]), frozenset(), is_import=True)
        return
    decorators = [f"@{ast.unparse(line)}\n" for line in getattr(node, "decorator_list", [])]
    # ast.get_source_segment would split the whole cell again for each statement.
    *first, last = lines[node.lineno - 1 : node.end_lineno]
    segment = b"".join([*first, last[: node.end_col_offset]])[node.col_offset :]
    source = "".join([*decorators, segment.decode()])
    table = symtable.symtable(source, "cell", "exec")
    defines = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    uses = set(_globals_read(table))
    if isinstance(node, ast.AugAssign):
        uses |= defines
    elif not isinstance(node, ast.Assign):  # a loop reads its own variable, a function itself
        uses -= defines
    yield Statement(source, frozenset(defines), frozenset(uses), False, frozenset(_changed(node)))


def _changed(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef() | ast.ClassDef():
            return
        case (
            ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
            | ast.Attribute(value=owner, ctx=ast.Store())
            | ast.Subscript(value=owner, ctx=ast.Store())
        ):
            while isinstance(owner, ast.Attribute | ast.Subscript):
                owner = owner.value
            if isinstance(owner, ast.Name):
                yield owner.id
    for child in ast.iter_child_nodes(node):
        yield from _changed(child)


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (s.get_name() for s in table.get_symbols() if s.is_referenced() and s.is_global())
    for child in table.get_children():
        yield from _globals_read(child)
