"""Opens pages of `kirsch explain` in headless Chromium, checks how they behave, and saves screenshots.

Usage: check_in_browser.py KIRSCH SCREENSHOT_FOLDER
"""

import base64
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
HOSTILE = "# </pre><img src=x onerror=alert(1)><b id=injected>\ninput x: f32[99]\noutput y[i] = exp(x[i])\n"


class Browser:
    """Speaks the DevTools protocol over two pipes. The browser can resolve no host."""

    def __init__(self, profile):
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"]
        flags += ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.numbers = itertools.count(1)
        self.unread = b""
        self.events = []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")
        self.call("Network.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.process.stdout.fileno(), 1 << 20)
            assert chunk, "Chromium has exited"
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        number = next(self.numbers)
        message = {"id": number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != number:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def value(self, script):
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def open(self, page):
        """Returns the addresses that it asked for."""
        self.events = []
        self.call("Page.navigate", url=page.as_uri())
        while not any(event.get("method") == "Page.loadEventFired" for event in self.events):
            self.receive()
        requests = [event for event in self.events if event.get("method") == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in requests]

    def show(self, width, scheme):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path):
        height = min(self.value("document.documentElement.scrollHeight"), 6000)
        clip = {"x": 0, "y": 0, "width": self.value("innerWidth"), "height": height, "scale": 1}
        image = self.call("Page.captureScreenshot", captureBeyondViewport=True, clip=clip)
        path.write_bytes(base64.b64decode(image["data"]))


def check_page(browser, page, screenshots):
    assert browser.open(page) == [page.as_uri()], "the page loads something"
    assert browser.value("document.querySelector('#injected, img, script')") is None
    assert browser.value("[...document.links].every(a => document.querySelector(a.hash))"), "a broken link"

    def visible(selector):
        return browser.value(
            f"[...document.querySelectorAll('{selector}')].filter(e => e.checkVisibility()).length"
        )

    def click(selector):
        browser.value(f"document.querySelector('{selector}').click()")

    rows = visible(".row")
    click(".fold > summary")
    assert 0 < visible(".row") < rows, "the tree does not fold"
    click(".fold > summary")
    assert visible(".asm pre") == 0
    click(".tree > .asm > summary")
    assert visible(".asm pre") == 1, "the assembly does not open"

    backgrounds = set()
    for width, scheme in [(400, "light"), (1280, "light"), (1280, "dark")]:
        browser.show(width, scheme)
        assert browser.value("document.documentElement.scrollWidth <= innerWidth"), f"wider than {width}"
        backgrounds.add(browser.value("getComputedStyle(document.body).backgroundColor"))
        if width > 400:
            browser.screenshot(screenshots / f"{page.stem}-{scheme}.png")
    assert len(backgrounds) == 2, "the page ignores the theme"


def main(kirsch, screenshots):
    programs = {
        "matmul": ["matmul", "1024", "1024", "1024"],
        "toy": ["convnet", "--target", "toy"],
        "attention": [EXAMPLES / "attention.kir"],
        "hostile": ["-"],
    }
    screenshots.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        browser = Browser(Path(folder) / "profile")
        try:
            for name, program in programs.items():
                page = Path(folder) / f"{name}.html"
                command = [kirsch, "explain", "--target", "avx512", "--cache", "off", *program, "-o", page]
                subprocess.run(command, input=HOSTILE, text=True, check=True)
                check_page(browser, page, screenshots)
        finally:
            browser.process.terminate()
            browser.process.wait()
    print(f"{len(programs)} passed, 0 failed")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
