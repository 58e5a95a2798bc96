"""Where each name of lessons_lib is today. It reads the source, and imports nothing."""

import symtable
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[2]


class Library:
    def __init__(self, root: Path = LIBRARY) -> None:
        self.root = root
        self.names: dict[str, set[str]] = {}  # by module: all that can be imported from it
        self._definers: dict[str, list[str]] = {}  # by name
        for path in sorted(root.rglob("*.py")):
            parts = path.relative_to(root).with_suffix("").parts
            module = ".".join(["lessons_lib", *parts]).removesuffix(".__init__")
            table = symtable.symtable(path.read_text(encoding="utf-8"), str(path), "exec")
            symbols = [s for s in table.get_symbols() if s.is_assigned() or s.is_imported()]
            self.names[module] = {symbol.get_name() for symbol in symbols}
            for symbol in filter(symtable.Symbol.is_assigned, symbols):
                self._definers.setdefault(symbol.get_name(), []).append(module)

    def has(self, module: str, name: str) -> bool:
        """Whether `from module import name` works."""
        return name in self.names.get(module, ()) or f"{module}.{name}" in self.names

    def is_reachable(self, module: str) -> bool:
        """Whether its dotted name gives the module, and not a function that its package exports."""
        package, _, last = module.rpartition(".")
        hidden = last in self.names.get(package, ()) and module in self._definers.get(last, ())
        return module in self.names and not hidden

    def homes(self, module: str, name: str) -> list[str]:
        """Where to import what was `module.name` from. Several places, if they are as likely."""
        definers = self._definers.get(name, [])
        nearest = max((_nearness(module, other) for other in definers), default=0)
        return [self._exporter(d, name) for d in definers if _nearness(module, d) == nearest]

    def is_near(self, module: str, name: str) -> bool:
        """Whether a module like `module` defines the name. If not, it may be a namesake."""
        return any(_nearness(module, other) for other in self._definers.get(name, []))

    def stand_in(self, module: str, used: set[str]) -> str:
        """The module that has most of the names used from `module`, and is most like it."""

        def merit(other: str) -> tuple[int, bool, int, int]:
            found = sum(self.has(other, name) for name in used)
            is_home = any(other in self.homes(module, name) for name in used)
            return found, other == module or is_home, _nearness(module, other), -len(other)

        return max(filter(self.is_reachable, self.names), key=merit)

    def _exporter(self, definer: str, name: str) -> str:
        """The outermost package that surely exports this definition, or else its module."""
        parts = definer.split(".")
        for package in (".".join(parts[:length]) for length in range(1, len(parts))):
            inside = [d for d in self._definers[name] if f"{d}.".startswith(f"{package}.")]
            if name in self.names.get(package, ()) and inside == [definer]:
                return package
        return definer


def _nearness(old: str, new: str) -> int:
    """How many parts two modules' names share. A file that moves keeps its own, so that is two."""
    old_parts, new_parts = old.split(".")[1:], new.split(".")[1:]
    return sum(part in new_parts for part in old_parts + old_parts[-1:])
