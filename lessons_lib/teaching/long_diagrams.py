"""Lesson 16's diagrams. They show structure, and hold no measurements."""

from matplotlib.figure import Figure

from lessons_lib.teaching.diagrams import DATA, FOCUS, STEP, draw


def shared_heads() -> Figure:
    boxes = {f"q{h}": (1.6 * h, 1.1, f"query head {h}", STEP) for h in range(4)}
    boxes |= {f"k{h}": (3.2 * h + 0.8, 0, f"key and value head {h}", FOCUS) for h in range(2)}
    paths = "k0 q0, k0 q1, k1 q2, k1 q3"
    return draw("Neighbouring query heads share their keys and values", boxes, paths)


def tile_by_tile() -> Figure:
    boxes = {f"t{t}": (2.1 * t, 1.1, f"keys and values\nof tile {t + 1}", DATA) for t in range(3)}
    boxes |= {f"s{t}": (2.1 * t, 0, "largest, total, mix", FOCUS) for t in range(3)}
    boxes["out"] = (6.1, 0, "mix ÷ total", STEP)
    paths = "s0 s1 s2 out, t0 s0, t1 s1, t2 s2"
    return draw("Only three running results pass from tile to tile", boxes, paths)
