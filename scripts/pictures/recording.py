"""Films a part of a page, and saves it as a GIF."""

import base64
import io
import itertools
import time
from collections import Counter

import numpy as np
from PIL import Image

_FRAME_S = 0.08


class Recording:
    """The frames of a film. The agent is filmed in real time, and a person at a set pace.

    `box` is the part of the page to keep: left, top, right and bottom, in CSS pixels.
    """

    def __init__(self, page, box):
        self._page = page
        self._box = [round(edge * page.evaluate("devicePixelRatio")) for edge in box]
        self._frames = []

    def hold(self, seconds):
        """Show the page as it is now."""
        self._frames.append((self._page.screenshot(caret="initial"), seconds))

    def type(self, text, keys_per_frame=2):
        for start in range(0, len(text), keys_per_frame):
            self._page.keyboard.type(text[start : start + keys_per_frame])
            self.hold(_FRAME_S)

    def press_enter(self, until):
        """Film what follows, until a locator finds something."""
        # Playwright's own videos are lossy, which blurs text and makes a GIF many times larger.
        devtools, shots = self._page.context.new_cdp_session(self._page), []

        def keep(frame):
            devtools.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})
            if not shots or frame["metadata"]["timestamp"] >= shots[-1][1] + _FRAME_S:
                shots.append((base64.b64decode(frame["data"]), frame["metadata"]["timestamp"]))

        devtools.on("Page.screencastFrame", keep)
        devtools.send("Page.startScreencast", {"format": "png"})
        self._page.keyboard.press("Enter")
        until.wait_for()
        ended = time.time()
        self._page.wait_for_timeout(1000)  # For the frames that are still on their way.
        devtools.send("Page.stopScreencast")
        timed = itertools.pairwise([*(shot for shot in shots if shot[1] < ended), (None, ended)])
        self._frames += [(png, max(end - at, _FRAME_S)) for (png, at), (_, end) in timed]

    def save(self, path):
        whole = (Image.open(io.BytesIO(png)) for png, _ in self._frames)
        first, *rest = _with_one_palette([each.crop(self._box).convert("RGB") for each in whole])
        durations = [round(seconds * 1000, -1) for _, seconds in self._frames]
        first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)


def _with_one_palette(pictures):
    """Keeps the commonest colours exactly. Pillow's own mapping to a palette tints pale greys."""
    counts = Counter()
    for picture in pictures:
        counts |= {colour: count for count, colour in picture.getcolors(2**24)}
    palette = np.array([colour for colour, _ in counts.most_common(255)])
    nearest = np.zeros((256, 256, 256), np.uint8)
    for colour in counts:
        nearest[colour] = np.square(palette - colour).sum(axis=1).argmin()
    for picture in pictures:
        indexed = Image.fromarray(nearest[tuple(map(np.asarray, picture.split()))])
        indexed.putpalette(palette.astype(np.uint8).tobytes())
        yield indexed
