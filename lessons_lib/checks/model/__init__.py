"""The check of a whole model."""

from lessons_lib.checks.model.check import check_model

__all__ = ["check_model"]
