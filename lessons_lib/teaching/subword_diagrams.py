"""Lesson 13's diagram. It shows structure, and holds no measurements."""

from matplotlib.figure import Figure

from lessons_lib.teaching.diagrams import DATA, FOCUS, STEP, draw


def merge_tree() -> Figure:
    """One way in which five merges can make 球队 of its six bytes."""
    boxes = {f"b{n}": (n, 0.0, f"{value:02x}", DATA) for n, value in enumerate("球队".encode())}
    rest = {
        "start1": (0.5, 0.7, "e7 90", STEP),
        "start2": (3.5, 0.7, "e9 98", STEP),
        "first": (1.5, 1.4, "球", FOCUS),
        "second": (4.5, 1.4, "队", FOCUS),
        "word": (3.0, 2.1, "球队", FOCUS),
    }
    paths = "b0 start1 first word, b1 start1, b2 first, b3 start2 second word, b4 start2, b5 second"
    title = "Merges build characters from bytes, and words from characters"
    return draw(title, {**boxes, **rest}, paths, tokens=[*boxes, *rest])
