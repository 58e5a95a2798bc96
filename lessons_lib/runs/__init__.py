"""A whole training run: its preset, its saved model, its scores and its report."""

from lessons_lib.paths import SHIPPED_ADAPTER, SHIPPED_MODEL
from lessons_lib.runs.building import find_build
from lessons_lib.runs.comparing import SystemComparison, compare_systems
from lessons_lib.runs.pipeline import run
from lessons_lib.runs.presets import PRESETS, Preset
from lessons_lib.runs.saved import SavedModel, load_model, save_model
