import sys
from types import SimpleNamespace

from backtester import InputError, progress


def test_progress_in_a_notebook_is_one_line_that_goes_away(monkeypatch):
    shown = []

    def display(content, **options):
        shown.append(content["text/plain"])
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(progress, "Console", lambda stderr: SimpleNamespace(is_jupyter=True))
    assert list(progress.progress(range(1000), 1000, "Fits")) == list(range(1000))
    assert shown == [*(f"Fits {percent}%" for percent in range(101)), ""]


def test_a_notebook_shows_an_input_error_without_a_traceback():
    assert InputError("Mend it.")._render_traceback_() == ["InputError: Mend it."]
