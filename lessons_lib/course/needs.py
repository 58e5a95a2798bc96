"""Which statements of a notebook an answer depends on, so that nothing else has to run."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from lessons_lib.course.upgrade.statements import Statement


def needed(
    program: Sequence[Statement], roots: Iterable[int], given: Collection[str] = ()
) -> list[Statement]:
    """The statements at the places `roots`, and all that they depend on, in order.

    The names in `given` come from elsewhere.
    """
    defined, changed = defaultdict(list), defaultdict(list)
    for place, statement in enumerate(program):
        for name in statement.defines:
            defined[name].append(place)
        for name in statement.changes:
            changed[name].append(place)

    def sources(name: str, end: int) -> list[int]:
        """The last statement before `end` that defines the name, and those that then change it."""
        if name in given or not (count := bisect_left(defined[name], end)):
            return []
        start = defined[name][count - 1]
        if program[start].is_import:  # `plt.show()` changes nothing that an answer needs
            return [start]
        return [start, *(place for place in changed[name] if start < place < end)]

    kept = {*roots, *defined["*"]}  # `from a import *` may define any name
    kept |= {place for place in changed["sys"] if program[place].source.startswith("sys.path")}
    waiting = list(kept)
    while waiting:
        statement = program[place := waiting.pop()]
        # A function reads its global variables when it is called, which may be further down.
        is_lazy = (
            statement.source.startswith(("def ", "class ", "@")) or "lambda" in statement.source
        )
        ends = (place, len(program)) if is_lazy else (place,)
        new = {found for name in statement.uses for end in ends for found in sources(name, end)}
        waiting += new - kept
        kept |= new
    return [program[place] for place in sorted(kept)]
