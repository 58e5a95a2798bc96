"""Guided decoding: a selector, its features, the rules for phrases, and their search."""

from lessons_lib.guided.search import Guidance, GuidedSummarizer
from lessons_lib.guided.selector import Selector, commonest_words, fit_selector
from lessons_lib.guided.trimming import TrimmingSummarizer
