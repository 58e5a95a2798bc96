"""How good a summary is, and how sure we can be."""

from lessons_lib.evaluation.alignment import hits, score_heads, true_sources
from lessons_lib.evaluation.baselines import best_lead_length, lead, lead_curve
from lessons_lib.evaluation.facts import fact_accuracy
from lessons_lib.evaluation.intervals import Interval, bootstrap
from lessons_lib.evaluation.rouge import f1, lcs_table, rouge, rouge_l, rouge_n, rouge_tokens
from lessons_lib.evaluation.scores import Comparison, Scores, compare, score
from lessons_lib.evaluation.significance import holm, p_value
from lessons_lib.evaluation.standings import Standings, rank_systems
from lessons_lib.evaluation.table import score_table
from lessons_lib.evaluation.verdict import verdicts
