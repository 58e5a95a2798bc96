"""Articles with their summaries: from templates, from files, and from a real corpus."""

from lessons_lib.data.cleaning import UnusableError, clean_release
from lessons_lib.data.corpus import load_splits
from lessons_lib.data.examples import Example, Fact, Splits
from lessons_lib.data.files import read_examples, write_rows
from lessons_lib.data.splits import (
    SEEN,
    UNSEEN_FACTS,
    UNSEEN_TEMPLATES,
    pick_templates,
    template_splits,
)
from lessons_lib.data.templates import Template, fill, generate, load_templates
from lessons_lib.paths import DATA
