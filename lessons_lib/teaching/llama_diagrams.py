"""The diagrams of a published model's layout, and of two heads that work together."""

from matplotlib.figure import Figure

from lessons_lib.plots.style import GREEN
from lessons_lib.teaching.diagrams import DATA, FOCUS, STEP, draw


def attention_parts() -> Figure:
    boxes = {
        "x": (0, 0.9, "x", DATA),
        "q": (1.5, 1.8, "to_query\n9 heads", STEP),
        "k": (1.5, 0.9, "to_key\n3 heads", STEP),
        "v": (1.5, 0, "to_value\n3 heads", STEP),
        "rq": (3, 1.8, "rotate", FOCUS),
        "rk": (3, 0.9, "rotate", FOCUS),
        "ck": (4.4, 0.9, "key cache", GREEN),
        "cv": (4.4, 0, "value cache", GREEN),
        "attend": (6.2, 1.8, "attend", FOCUS),
        "out": (7.6, 1.8, "to_output", STEP),
    }
    paths = "x q rq attend out, x k rk ck attend, x v cv attend"
    names = ["x", "rq", "rk", "attend", "out"]
    return draw("Queries, keys and values each take their own road", boxes, paths, names)


def whole_model() -> Figure:
    boxes = {
        "ids": (0, 0.9, "token ids", DATA),
        "embed": (1.6, 0.9, "look up rows", STEP),
        "blocks": (3.3, 0.9, "30 blocks", FOCUS),
        "norm": (4.8, 0.9, "RMSNorm", STEP),
        "dot": (6.5, 0.9, "dot product\nwith every row", STEP),
        "logits": (8.1, 0.9, "logits", DATA),
        "table": (4.05, 0, "the table of token vectors", GREEN),
    }
    paths = "ids embed blocks norm dot logits, table embed, table dot"
    return draw("One table serves both ends of the model", boxes, paths, ["norm", "logits"])
