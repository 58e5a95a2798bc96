"""What a check returns."""

from lessons_lib.checks.rendering import as_html, as_text
from lessons_lib.checks.verdict import Verdict


class Report(Verdict):
    """A verdict that shows itself, in a terminal or in Jupyter."""

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_mimebundle_(self, **_: object) -> tuple[dict[str, str], dict[str, object]]:
        """Jupyter shows the first dictionary, and saves the second with the notebook."""
        data = {"text/plain": as_text(self), "text/html": as_html(self)}
        return data, {"lessons": {"status": self.status, "summary": self.summary}}
