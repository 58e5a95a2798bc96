"""`lessons start --upgrade`: bring a working copy up to date, and carry the student's work over."""

from lessons_lib.course.upgrade.folder import upgrade_folder

__all__ = ["upgrade_folder"]
