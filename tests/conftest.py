"""The tests, and the commands that they start, run as on a machine whose language is English."""

import os

os.environ["LANGUAGE"] = "en"
os.environ.pop("LESSONS_LANG", None)
