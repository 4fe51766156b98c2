// Draws what the server says of the devices.

import { $, fill, setText } from "./dom.js";
import { addRows } from "./signals.js";

const MIN_TIMELINE_S = 60;
const SHOWN_BARS = 6;
let colours = new Map();

const words = (activity) => activity.replaceAll("_", " ");
const isTeachable = (activity) => activity !== "still" && activity !== "unknown";
const percent = (share) => `${Math.round(100 * share)}%`;

function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  if (whole < 3600) return `${Math.floor(whole / 60)}:${two(whole)}`;
  return `${Math.floor(whole / 3600)}:${two(whole / 60)}:${two(whole)}`;
}

export function setColours(byActivity) {
  colours = new Map(Object.entries(byActivity));
}

function paint(element, activity) {
  element.style.setProperty("--activity", colours.get(activity) ?? "transparent");
}

function drawBars(list, values, full, label) {
  fill(list, "bar", values, (row, [activity, value]) => {
    paint(row, activity);
    setText(row.firstChild, words(activity));
    row.querySelector("i").style.width = percent(value / full);
    setText(row.lastChild, label(value));
  });
}

function drawTimeline(bouts) {
  const total = bouts.reduce((sum, [, seconds]) => sum + seconds, 0);
  const padded = [[null, Math.max(0, MIN_TIMELINE_S - total)], ...bouts];
  fill($("timeline"), "bout", padded, (block, [activity, seconds]) => {
    paint(block, activity);
    block.style.flexGrow = seconds;
    block.title = `${words(activity ?? "no data")}, ${clock(seconds)}`;
    setText(block.firstChild, words(activity ?? ""));
  });
  setText($("timeline-start"), `${clock(Math.max(total, MIN_TIMELINE_S))} ago`);
}

function drawNow({ activity, confidence, timeline }) {
  let detail = "The first answer takes three seconds.";
  if (activity === "still") detail = "Walk a few steps, so that postures can be told apart.";
  else if (activity === "unknown") detail = "Unlike anything learnt. You can teach it.";
  else if (activity) detail = `${percent(confidence)} confident · for ${clock(timeline.at(-1)[1])}`;
  for (const panel of [$("now"), $("guard")]) {
    paint(panel, activity);
    setText(panel.querySelector(".activity"), words(activity ?? "listening…"));
    setText(panel.querySelector(".detail"), detail);
  }
  $("confidence").style.width = percent(confidence);
}

export function drawDevice(device) {
  const { status } = device;
  const largestFirst = (table) => Object.entries(table).sort((one, other) => other[1] - one[1]);
  const totals = largestFirst(device.totals_s);
  drawNow(device);
  drawBars($("scores"), largestFirst(status.scores).slice(0, SHOWN_BARS), 1, percent);
  drawBars($("totals"), totals, totals[0]?.[1], clock);
  drawTimeline(device.timeline);
  addRows(device.rows, device.rows_restart);
  fill($("known"), "option", Object.keys(status.scores).filter(isTeachable), (option, activity) => (option.value = activity));
  const facts = Object.entries({
    Rate: status.rate_hz && !device.silent ? `${Math.round(status.rate_hz)} Hz` : "–",
    Dropped: status.dropped,
    Gaps: status.gaps,
    Upright: status.upright ? "Known" : "Not yet",
    Model: status.model,
    Lessons: status.lessons,
  });
  fill($("health"), "fact", facts, (fact, [name, value]) => {
    setText(fact.firstChild, name);
    setText(fact.lastChild, String(value));
  });
}

export function drawFleet({ devices, device_count: count, device }, choose) {
  $("fleet").hidden = count < 2;
  $("find").placeholder = `Find among ${count} devices`;
  fill($("devices"), "device", devices, (button, [name, activity]) => {
    paint(button, activity);
    setText(button.firstChild, name);
    setText(button.lastChild, words(activity ?? "no data"));
    button.setAttribute("aria-pressed", name === device?.name);
    button.onclick = () => choose(name);
  });
}
