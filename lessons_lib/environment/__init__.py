"""What this machine has, and whether PyTorch can use its GPU."""

from lessons_lib.environment.doctor import describe
from lessons_lib.environment.machine import choose_device, inspect_machine
from lessons_lib.environment.verdict import Machine, judge
