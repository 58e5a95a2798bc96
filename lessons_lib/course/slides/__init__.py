"""Slides made from the stored lessons, which show with no network."""

from lessons_lib.course.slides.deck import slide_files

__all__ = ["slide_files"]
