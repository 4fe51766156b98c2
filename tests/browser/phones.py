"""What a phone's browser does, done to Chromium."""

import numpy as np
from scipy.interpolate import CubicSpline

SCREEN = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
ANDROID = SCREEN | {
    "user_agent": "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 Chrome/140.0.0.0 Mobile"
}
IOS = SCREEN | {
    "user_agent": "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 Mobile"
}

FIRE = """rows => {
  for (const [timeStamp, x, y, z, alpha, beta, gamma] of JSON.parse(rows)) {
    const event = new DeviceMotionEvent("devicemotion", {
      accelerationIncludingGravity: { x, y, z },
      rotationRate: { alpha, beta, gamma },
    });
    dispatchEvent(Object.defineProperty(event, "timeStamp", { value: timeStamp }));
  }
}"""


def motion_events(samples, start_s=0.0, ios=False):
    """Samples at 50 Hz as a browser's rows at 60 Hz: ms, m/s² and deg/s. Only Android rounds to tenths."""
    time_s = np.arange(0, (len(samples) - 1) / 50, 1 / 60)
    values = CubicSpline(np.arange(len(samples)) / 50, samples)(time_s)
    values *= [-9.80665 if ios else 9.80665] * 3 + [180 / np.pi] * 3
    return np.column_stack([1000 * (start_s + time_s), values.round(4 if ios else 1)])


def move(page, events):
    page.evaluate(FIRE, str(events.tolist()))


def start(page, placement="Waist"):
    page.get_by_label(placement).check()
    page.get_by_role("button", name="Start").click()
    page.locator("#guard").wait_for()


def unlock(page):
    knob, slider = page.locator("#knob").bounding_box(), page.locator("#slider").bounding_box()
    page.mouse.move(knob["x"] + 20, knob["y"] + 20)
    page.mouse.down()
    page.mouse.move(slider["x"] + slider["width"] - 5, knob["y"] + 20, steps=4)
    page.mouse.up()
