"""A block on the host that runs until a test lets it end."""

from suites import wait_until


class Gate:
    def __init__(self, folder, name="gate"):
        self.reached, self.opened = folder / f"{name}-reached", folder / f"{name}-opened"
        self.code = (
            f"import os, time\nopen({str(self.reached)!r}, 'w').close()\n"
            f"while not os.path.exists({str(self.opened)!r}): time.sleep(0.01)\n"
        )

    def await_block(self):
        wait_until(self.reached.exists)

    def open(self):
        self.opened.touch()
