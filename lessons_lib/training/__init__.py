"""The loss, the schedule and the loop."""

from lessons_lib.training.config import TrainingConfig
from lessons_lib.training.loop import Trainer
from lessons_lib.training.loss import Loss, batch_loss, count_labels, quick_loss, shift
from lessons_lib.training.schedule import learning_rate
from lessons_lib.training.state import History
from lessons_lib.training.word_dropout import drop_words
