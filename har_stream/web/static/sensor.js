// The phone's motion sensors, as rows of time in s, acceleration in g and angular rate in rad/s.

const GRAVITY_M_S2 = 9.80665;
const MAX_UNSENT_ROWS = 7200; // Two minutes at 60 Hz; older rows are dropped, which leaves a gap.
const SILENCE_MS = 2000;

// Every browser on iOS negates the acceleration. An iPad calls itself a Macintosh.
const agent = navigator.userAgent;
const ios = /iPhone|iPad|iPod/.test(agent) || (/Macintosh/.test(agent) && navigator.maxTouchPoints > 1);
const gPerUnit = (ios ? -1 : 1) / GRAVITY_M_S2;

const unsent = [];
let heardMs = 0;
let lacksGyroscope = false;
let wakeLock = null;
export let running = false;

function onMotion({ accelerationIncludingGravity: acc, rotationRate: rate, timeStamp }) {
  if (acc?.x == null) return;
  lacksGyroscope = rate?.alpha == null;
  if (lacksGyroscope) return;
  heardMs = performance.now();
  const row = [
    timeStamp / 1000,
    ...[acc.x, acc.y, acc.z].map((value) => value * gPerUnit),
    ...[rate.alpha, rate.beta, rate.gamma].map((degrees) => (degrees * Math.PI) / 180),
  ];
  if (unsent.push(row.map((value) => +value.toFixed(5))) > MAX_UNSENT_ROWS) unsent.shift();
}

// The browser drops the lock whenever the page is hidden.
async function keepAwake() {
  if (running && !document.hidden) wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
}
document.addEventListener("visibilitychange", keepAwake);

/** Must be called from a tap: iOS asks for permission only then. */
export async function start() {
  if (!window.DeviceMotionEvent) {
    throw new Error("This browser gives no motion data here. Open the https address from the QR code on a phone.");
  }
  if (DeviceMotionEvent.requestPermission && (await DeviceMotionEvent.requestPermission()) === "denied") {
    throw new Error("Motion access was refused. Close the browser, scan the code again and choose Allow.");
  }
  running = true;
  heardMs = performance.now();
  addEventListener("devicemotion", onMotion);
  await keepAwake();
}

export function stop() {
  running = false;
  removeEventListener("devicemotion", onMotion);
  wakeLock?.release();
}

export function takeRows() {
  return unsent.splice(0);
}

export function problem() {
  if (!running) return "";
  if (performance.now() - heardMs < SILENCE_MS) {
    return wakeLock ? "" : "The browser would not keep the screen on. Samples stop when it goes dark.";
  }
  return lacksGyroscope
    ? "This phone reports no gyroscope, which is needed."
    : "No motion data is arriving. Keep this page in front, and allow motion sensors in the site's settings.";
}
