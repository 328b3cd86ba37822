import io
import sys

from fimdist.runtime.progress import open_progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_one_line_for_a_long_stage_and_none_for_a_quick_one(capsys):
    progress = open_progress(True)
    for stage, seconds in (("count", 0.1), ("mine", 11.5), ("mine", 0.5)):
        for done in range(1001):
            progress.update(stage, done, 1000)
        progress.finish(stage, 1000, seconds)
    progress.close()
    assert capsys.readouterr() == ("", "mine: 2,000 of 2,000 tasks in 12.0 s\n")


def test_a_terminal_gets_bars(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    progress = open_progress(True)
    progress.update("mine", 3, 8)
    progress.close()
    assert "mine" in terminal.getvalue() and "3/8" in terminal.getvalue()
