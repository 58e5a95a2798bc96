"""The diagrams of the decoder-only model."""

from matplotlib.figure import Figure

from lessons_lib.teaching.diagrams import DATA, FOCUS, STEP, draw


def one_stack() -> Figure:
    boxes = {
        "article": (0, 0.8, "article ids", DATA),
        "written": (0, 0, "ids written so far", DATA),
        "joined": (1.9, 0.4, "one sequence", STEP),
        "attention": (3.7, 0.4, "self-attention\ncausal mask", FOCUS),
        "feed": (5.4, 0.4, "feed-forward", STEP),
        "next": (7.5, 0.4, "next token's probabilities", DATA),
    }
    paths = "article joined attention feed next, written joined"
    return draw("One stack both reads and writes", boxes, paths)


def gated_network() -> Figure:
    boxes = {
        "x": (0, 0.45, "x", DATA),
        "gate": (1.4, 0.9, "gate", STEP),
        "silu": (2.8, 0.9, "SiLU", FOCUS),
        "up": (2.1, 0, "up", STEP),
        "times": (4.2, 0.45, "×", FOCUS),
        "down": (5.5, 0.45, "down", STEP),
    }
    paths = "x gate silu times down, x up times"
    return draw("One branch decides how much of the other gets through", boxes, paths, list(boxes))
