"""The course's figures."""

from lessons_lib.plots.attention import plot_cross_attention, plot_weights
from lessons_lib.plots.grids import plot_bars, plot_grids
from lessons_lib.plots.influence import plot_influence
from lessons_lib.plots.losses import plot_history, plot_losses, plot_losses_beside_text
from lessons_lib.plots.scores import plot_categories, plot_lengths, plot_rouge_distribution
from lessons_lib.plots.standings import plot_standings
from lessons_lib.plots.style import BLUE, GREEN, GREY, ORANGE, RED, new_figure
from lessons_lib.plots.viewer import Viewer, show_attention, show_weights
