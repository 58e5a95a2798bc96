"""A box to type an article into."""

from dataclasses import replace
from functools import partial

import ipywidgets
from IPython.display import Markdown

from lessons_lib.decoding import Summarizer
from lessons_lib.language import translate
from lessons_lib.plots.viewer import Viewer, show_attention
from lessons_lib.teaching.controls.panel import Controls


def summary_box(summarizer: Summarizer, article: str) -> Controls:
    """A text box that starts with `article`, over its summary and the attention viewer."""
    box = partial(
        ipywidgets.Textarea,
        value=article,
        rows=4,
        placeholder=translate("Type or paste a Chinese news article"),
        layout={"width": "95%", "max_width": "1150px"},
    )
    return Controls(partial(_summarize, summarizer), {"article": box}, button="Summarize")


def _summarize(summarizer: Summarizer, *, article: str) -> Viewer | Markdown:
    if not article.strip():
        advice = "The box is empty. Type or paste an article, then press **Summarize**."
        return Markdown(translate(advice))
    (summary,) = summarizer.summarize([article])
    return replace(show_attention(summarizer, article), title=translate(f"Summary: {summary}"))
