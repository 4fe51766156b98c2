// The page's state: what it asks of the server, and what the buttons do.

import { drawDevice, drawFleet, setColours } from "./dashboard.js";
import { $, say, setText } from "./dom.js";
import * as guard from "./guard.js";
import { address, exchange, Refused } from "./link.js";
import * as sensor from "./sensor.js";

const PERIOD_MS = 200;
const RETRY_MS = 1000;
const COUNTDOWN_MS = 5000;
const NOTICE_MS = 7000;

const isPhone = location.pathname === "/phone";
const randomId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const page = randomId();

let reply = { devices: [], device_count: 0 };
let linkProblem = "";
let chosen = null;
let pending = null; // A button's command, held back until its countdown ends.
let lastNotice = null;
let noticeTimer = null;
let lastCue = "";

// The same phone keeps its name, lessons and upright direction when the page is loaded again.
function phoneId() {
  try {
    return (localStorage.phone ??= page);
  } catch {
    return page;
  }
}

function notify(text, ok) {
  say($("notice"), text);
  $("notice").classList.toggle("failed", !ok);
  // A notice that comes while the phone is in a pocket stays until the guard is lifted.
  clearInterval(noticeTimer);
  noticeTimer = setInterval(() => $("guard").hidden && say($("notice"), ""), NOTICE_MS);
}

function press(command, countdownWords = "") {
  const dueMs = performance.now() + (countdownWords ? COUNTDOWN_MS : 0);
  pending = { command, device: reply.device.name, dueMs, countdownWords };
  if (countdownWords && sensor.running) guard.lock();
  draw();
}

function task() {
  const status = reply.device?.status;
  if (pending?.countdownWords) {
    return `${pending.countdownWords} in ${Math.max(1, Math.ceil((pending.dueMs - performance.now()) / 1000))}`;
  }
  if (status?.teaching) return `Keep going: ${status.teaching}, ${Math.ceil(status.lesson_left_s)} s left`;
  return reply.prompt;
}

function draw() {
  const { device } = reply;
  const showsDevice = Boolean(device) && (sensor.running || !isPhone);
  const silence = showsDevice && device.silent ? "Data has stopped. Is the device on and in range, and its page in front?" : "";
  const problem = linkProblem || sensor.problem() || (showsDevice && device.status.problem) || silence;
  const live = showsDevice && !linkProblem && !device.silent;
  say($("problem"), problem);
  setText($("guard-problem"), problem);
  setText($("link"), linkProblem ? "Offline" : live ? "Live" : "Waiting");
  $("link").classList.toggle("live", live);
  document.body.classList.toggle("stale", !live);
  setText($("device-name"), showsDevice ? device.name : "");

  $("welcome").hidden = !isPhone || sensor.running;
  $("waiting").hidden = showsDevice || !$("welcome").hidden;
  $("dashboard").hidden = !showsDevice;
  $("lock").hidden = $("stop").hidden = !sensor.running;
  $("placement").hidden = !reply.pairing?.asks_placement;
  $("push-url").value = reply.pairing?.push_url ?? "";
  if (reply.pairing && !isPhone && $("qr").hidden) {
    Object.assign($("qr"), { src: address("/qr.svg"), hidden: false });
    setText($("waiting-text"), "Scan this with a phone on the same network, and accept the browser's warning about the certificate.");
  }

  const busy = Boolean(pending?.countdownWords || device?.status.teaching);
  $("teach").hidden = busy;
  $("cancel").hidden = !busy;
  $("stand").disabled = busy;
  $("undo").disabled = busy || !device?.status.lessons;
  for (const line of document.querySelectorAll(".task")) say(line, task());
  // In a pocket, a buzz is the only sign that a step has begun or ended.
  const cue = (task() ?? "").replace(/\d/g, "");
  if (cue !== lastCue && sensor.running) navigator.vibrate?.(150);
  lastCue = cue;
}

function receive(fresh) {
  reply = fresh;
  const { device } = reply;
  setColours(reply.colours);
  if (!isPhone) drawFleet(reply, (name) => (chosen = name));
  if (!device || (isPhone && !sensor.running)) return;
  drawDevice(device);
  $("save").href = address("/recording.csv", { device: device.name });
  const { number, text, ok } = device.notice;
  if (lastNotice?.device === device.name && lastNotice.number !== number) notify(text, ok);
  lastNotice = { device: device.name, number };
}

function nextRequest(number) {
  const request = { page, number, device: chosen, find: $("find").value };
  if (reply.device) request.seen = [reply.device.name, reply.device.row_count];
  if (pending && performance.now() >= pending.dueMs) {
    request.press = { device: pending.device, command: pending.command };
    pending = null;
  }
  if (sensor.running) {
    const placement = document.querySelector("#placement :checked").value;
    request.phone = { id: phoneId(), placement, message: { samples: sensor.takeRows() } };
  }
  return request;
}

function end(reason) {
  if (sensor.running) navigator.vibrate?.([150, 100, 150]);
  sensor.stop();
  guard.release();
  pending = null;
  reply.prompt = "";
  linkProblem = reason;
  draw();
  $("welcome").hidden = $("waiting").hidden = true;
  $("page").inert = true;
}

// A request is repeated until it is answered; its number lets the server act on it once.
async function converse() {
  let request = nextRequest(0);
  for (;;) {
    const fresh = await exchange(request).catch((error) => error);
    if (fresh instanceof Refused) return end(fresh.message);
    if (fresh.ended) return end("har-stream has stopped. You can close this page.");
    const failed = fresh instanceof Error;
    linkProblem = failed ? "The computer does not answer. Trying again." : "";
    if (!failed) receive(fresh);
    draw();
    await pause(failed || document.hidden ? RETRY_MS : PERIOD_MS);
    if (!failed) request = nextRequest(request.number + 1);
  }
}

$("start").onclick = async () => {
  try {
    await sensor.start();
    guard.lock();
  } catch (error) {
    notify(error.message, false);
  }
  draw();
};
$("stop").onclick = () => {
  sensor.stop();
  guard.release();
  draw();
};
$("lock").onclick = guard.lock;
$("copy").onclick = async () => {
  await navigator.clipboard.writeText($("push-url").value);
  notify("Copied.", true);
};
// A phone that is its own sensor is in the hand when this is tapped, and must be put back first.
$("stand").onclick = () => press({ command: "stand" }, sensor.running ? "Put the phone back and stand upright" : "");
$("undo").onclick = () => press({ command: "undo" });
$("cancel").onclick = () => (pending ? (pending = null) : press({ command: "cancel" }));
$("teach").onclick = () => $("lesson").showModal();
$("lesson-cancel").onclick = () => $("lesson").close();
$("lesson").onsubmit = () => {
  const activity = $("lesson-name").value;
  press({ command: "teach", activity, seconds: +$("lesson-seconds").value }, `Start ${activity}`);
};

converse();
