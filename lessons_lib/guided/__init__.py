"""Guided decoding: a selector, its features, the rules for phrases, and their search."""

from lessons_lib.guided.search import Guidance, GuidedSummarizer
from lessons_lib.guided.selector import Selector
from lessons_lib.guided.training import fit_selector
