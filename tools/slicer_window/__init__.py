"""Someone at desktop Slicer's window, with the X server's own mouse and keyboard.

It needs a screen, which may be Xvfb's, a window manager, and xdotool.
"""

import json
import os
import subprocess
import time
from pathlib import Path

MODULE = Path(__file__).resolve().parents[2] / "slicer_module" / "GPWarp"
_AGENT = Path(__file__).with_name("agent.py")
_PATIENCE, _MOMENT = 600, 0.25  # Seconds: for an answer, and for an event to arrive.


class Window:
    """Slicer, with its settings and the questions to it in a folder of its own."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.process = None

    def start(self, executable):
        command = [executable, "--no-splash", "--python-script", _AGENT]
        command += ["--additional-module-paths", MODULE]
        own = {"GPWARP_WINDOW": str(self.folder), "XDG_CONFIG_HOME": str(self.folder)}
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(command, env=os.environ | own, stdout=log, stderr=log)
        self.ask("slicer.util.mainWindow().setGeometry(0, 30, 1500, 950)")
        self.ask("slicer.util.selectModule('GPWarp')")
        return self

    def ask(self, code):
        """The value of Python code in Slicer, among the names of agent.py."""
        (draft := self.folder / "asking").write_text(code, "utf-8")
        draft.replace(self.folder / "question")
        answer, deadline = self.folder / "answer", time.monotonic() + _PATIENCE
        while not answer.exists():
            if time.monotonic() > deadline or (self.process and self.process.poll() is not None):
                raise RuntimeError(f"Slicer does not answer: see {self.folder / 'log'}")
            time.sleep(0.01)
        reply = json.loads(answer.read_text("utf-8"))
        answer.unlink()
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["value"]

    def do(self, *words):
        """One of xdotool's commands."""
        subprocess.run(["xdotool", *map(str, words)], check=True)
        time.sleep(_MOMENT)

    def wait(self):
        """Until nothing goes on in the background."""
        while self.ask("is_busy()"):
            time.sleep(0.05)
        time.sleep(_MOMENT)

    def click(self, where):
        """`where` is code that gives a pixel, such as `row(2)`."""
        self.ask(where)  # That may open a section, or scroll, which takes a moment.
        time.sleep(_MOMENT)
        self.point_at(*self.ask(where))
        self.do("click", 1)

    def point_at(self, x, y):
        """Slicer knows what is under the mouse only once that has moved."""
        self.do("mousemove", x - 1, y, "mousemove", x, y)

    def press(self, name):
        self.click(f"control({name!r})")
        self.wait()

    def pick(self, name, text):
        """Choose from a drop-down list or a menu."""
        self.click(f"control({name!r})")
        self.click(f"entry({text!r})")
        self.wait()

    def drag(self, view, start, end):
        first, last = (self.ask(f"in_view({view!r}, {list(point)})") for point in (start, end))
        self.point_at(*first)
        self.do("mousedown", 1)
        self.point_at(*last)
        self.do("mouseup", 1)
        self.wait()

    def reads(self, name):
        return self.ask(f"label = module().panel.{name}\nlabel.text if label.visible else ''")

    def save_picture(self, path, widget):
        self.ask(f"import ctk\nctk.ctkWidgetsUtils.grabWidget({widget}).save({str(path)!r})")
