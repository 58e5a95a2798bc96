"""What handles notebooks: editions, upgrades, progress, translation, slides and judging."""

from lessons_lib.course.carrying import carry_over
from lessons_lib.course.reveal import predict
from lessons_lib.language import set_language, translate
