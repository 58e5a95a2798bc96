"""Point a student's imports at where lessons_lib keeps each name today.

Statements are found by pattern and parsed one by one, so magics and syntax errors do no harm.
"""

import ast
import re

from lessons_lib.course.upgrade.library import Library
from lessons_lib.course.upgrade.statements import undefined_names
from lessons_lib.language import translate

# Names that left the library, and the module whose name of the same spelling does the same.
SUCCESSORS = {"Linear": "torch.nn", "Dropout": "torch.nn"}

_REST = r"(?:\\\n|[^\n;#])*(?<![ \t])"
_STATEMENT = (
    r"(?:^|(?<=[;:]))(?P<indent>[ \t]*)(?P<statement>"
    rf"from +lessons_lib\b[\w.]*[ \\\n]+import *(?:\((?:#.*+|[^)#])*\)|{_REST})"
    rf"|import +(?=[^\n;#]*\blessons_lib\b){_REST})"
)
_DOTTED = r"(?<![\w./])lessons_lib(?:\.\w+)+"
_MENTION = re.compile(rf"#.*|{_STATEMENT}|(?P<dotted>{_DOTTED})", re.MULTILINE)


class ImportFixer:
    """Fixes the cells of one notebook, or one file. `sources` show how each import is used."""

    def __init__(self, library: Library, sources: list[str]) -> None:
        self.library, self.sources = library, sources
        self._code = _MENTION.sub(lambda found: found["dotted"] or "", "\n".join(sources))
        self._notes: list[str] = []

    def fix(self, source: str) -> tuple[str, list[str]]:
        """The source with imports that work, and what its owner should know."""
        self._notes = []
        return _MENTION.sub(self._replace, source), list(dict.fromkeys(self._notes))

    def _replace(self, found: re.Match[str]) -> str:
        if found["dotted"]:
            return ".".join(self._dotted(found["dotted"]))
        try:
            (node,) = ast.parse(re.sub("#.*", "", found["statement"] or "")).body
        except (SyntaxError, ValueError):  # a comment, or a statement that never worked
            return found[0]
        assert isinstance(node, ast.Import | ast.ImportFrom)
        module = getattr(node, "module", None)
        old = {_line(module, alias.name, alias.asname): alias for alias in node.names}
        new = {
            line: self._from(module, alias) if module else self._import(alias)
            for line, alias in old.items()
        }
        if all(lines == [line] for line, lines in new.items()):
            return found[0]
        gone = [f"# No longer in the library: {line}" for line in new if not new[line]]
        comments = [*re.findall("#.*", found["statement"]), *gone]
        return _lay_out(found, comments, [line for lines in new.values() for line in lines])

    def _from(self, module: str, alias: ast.alias) -> list[str]:
        """The statements that stand for `from module import alias`."""
        name, local = alias.name, alias.asname or alias.name
        if name == "*":
            return self._star(module)
        if self._means_module(module, name, local):
            return self._module(f"{module}.{name}", local) or [_line(module, name, alias.asname)]
        home = module if self.library.has(module, name) else self._home(module, name)
        return [_line(home, name, alias.asname)] if home else []

    def _import(self, alias: ast.alias) -> list[str]:
        """The statements that stand for `import alias`."""
        module, same = alias.name, [_line(None, alias.name, alias.asname)]
        if module.split(".")[0] != "lessons_lib":
            return same
        if alias.asname:
            return self._module(module, alias.asname) or same
        chains = [chain for chain in re.findall(_DOTTED, self._code) if chain.startswith(module)]
        needed = [self._dotted(chain)[0] for chain in chains if self._is_moved(chain)]
        kept = [module] if module in self.library.names else []
        return [f"import {name}" for name in dict.fromkeys(kept + needed)] or ["import lessons_lib"]

    def _star(self, module: str) -> list[str]:
        """What a star once gave is unknown, so import the names that nothing else defines."""
        lines = [_line(module, "*", None)] if module in self.library.names else []
        stars = re.findall(r"from +(\S+) +import +\*", "\n".join(self.sources))
        for name in sorted(undefined_names(self.sources)):
            is_known = name in SUCCESSORS or self.library.homes(module, name)
            is_given = any(self.library.has(star, name) for star in stars)
            if is_known and not is_given and (home := self._home(module, name)):
                lines.append(_line(home, name, None))
        if module not in self.library.names:
            self._notes.append(f"{module} is gone, so its * became the names that you use.")
        return lines

    def _module(self, module: str, local: str) -> list[str]:
        """The import of another module under the name `local`, if `module` no longer serves."""
        used = self._attributes(local)
        new = self.library.stand_in(module, used)
        for name in sorted(used):
            if not self.library.has(new, name) and (home := self._home(module, name)):
                self._notes.append(f"Change {local}.{name}: import {name} from {home}.")
        if new == module:
            return []
        if not used:
            self._notes.append(f"{local} is now {new}, which is a guess. It was {module}.")
        package, _, last = new.rpartition(".")
        return [_line(package, last, None if last == local else local)]

    def _means_module(self, package: str, name: str, local: str) -> bool:
        """Whether `from package import name` gave a module. A function may have the same name."""
        library = self.library
        if not name.islower():
            return False
        is_opened = any(library.homes(package, used) for used in self._attributes(local))
        if f"{package}.{name}" in library.names:
            return is_opened
        if library.has(package, name) or library.homes(package, name):
            was_package = any(other.startswith(f"{package}.") for other in library.names)
            return is_opened and was_package and not library.has(package, name)
        return is_opened or any(other.endswith(f".{name}") for other in library.names)

    def _attributes(self, local: str) -> set[str]:
        # In a function that has a parameter of this name, the name does not mean the import.
        hiding = rf"^def \w+\((?:.*, *)?{local}[,:=)].*(?:\n(?:[ \t].*)?$)*"
        code = re.sub(hiding, "", self._code, flags=re.MULTILINE)
        return set(re.findall(rf"(?<![\w.]){local}\.(?!__)(\w+)", code))

    def _is_moved(self, chain: str) -> bool:
        return ".".join(self._dotted(chain)) != chain

    def _dotted(self, chain: str) -> list[str]:
        """Today's form of a name such as lessons_lib.model.masks.causal_mask, module first."""
        parts = chain.split(".")
        for end in range(1, len(parts)):
            module, name, rest = ".".join(parts[:end]), parts[end], parts[end + 1 :]
            if f"{module}.{name}" in self.library.names:
                continue
            if name.startswith("__") or (
                self.library.is_reachable(module) and self.library.has(module, name)
            ):
                break
            if not rest or self.library.homes(module, name):
                home = self._home(module, name)
                return [home, name, *rest] if home else [chain]
        return [chain]

    def _home(self, module: str, name: str) -> str | None:
        """The one module to import a moved name from. Anything less than sure is noted."""
        homes = self.library.homes(module, name)
        if len(homes) > 1:
            self._notes.append(
                f"{name} has left {module}. Import it from {translate(' or ').join(homes)}."
            )
            return None
        home = homes[0] if homes else SUCCESSORS.get(name)
        if home is None:
            self._notes.append(f"{module}.{name} no longer exists. Code that uses it will fail.")
        elif not self.library.is_near(module, name):
            self._notes.append(f"{name} now comes from {home}, in place of {module}.")
        return home


def _line(module: str | None, name: str, local: str | None) -> str:
    return f"{f'from {module} ' if module else ''}import {name}{f' as {local}' if local else ''}"


def join_imports(lines: list[str]) -> list[str]:
    """The same imports, with one statement for the names that come from one module."""
    names: dict[str, list[str]] = {}
    for line in dict.fromkeys(lines):
        start, word, name = line.partition(" import ")
        if name in ("", "*"):
            names[line] = []
        else:
            names.setdefault(start + word, []).append(name)
    return [start + ", ".join(rest) for start, rest in names.items()]


def _lay_out(found: re.Match[str], comments: list[str], lines: list[str]) -> str:
    """The text for the place of one statement, which may share its line or be a whole block."""
    lines, indent, text = join_imports(lines), found["indent"], found.string
    if found.start() and text[found.start() - 1] != "\n":
        return indent + "; ".join(lines or ["pass"])
    if not lines and (indent or text[found.end() :].lstrip(" ").startswith(";")):
        lines = ["pass"]
    return "\n".join(indent + line for line in comments + lines)
