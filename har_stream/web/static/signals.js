// The two scrolling charts.

import { $ } from "./dom.js";

const RATE_HZ = 50;
const SHOWN = 10 * RATE_HZ;
const MAX_BEHIND = 1.5 * RATE_HZ;
const LABEL_WIDTH = 26;
let rows = [];
let behind = 0; // Rows come in batches and are revealed at their own pace, so that the chart glides.
let drawnMs = 0;
let scheduled = false;

export function addRows(fresh, replace) {
  rows = (replace ? fresh : rows.concat(fresh)).slice(-SHOWN - MAX_BEHIND);
  behind = replace ? 0 : Math.min(behind + fresh.length, MAX_BEHIND, rows.length);
  if (replace || fresh.length) schedule();
}

function schedule() {
  if (!scheduled) requestAnimationFrame(draw);
  scheduled = true;
}

function draw(nowMs) {
  scheduled = false;
  if (!$("guard").hidden) return;
  behind = Math.max(0, behind - (Math.min(nowMs - drawnMs, 100) * RATE_HZ) / 1000);
  drawnMs = nowMs;
  const shown = rows.slice(0, rows.length - Math.floor(behind)).slice(-SHOWN);
  drawChart($("acceleration"), shown, 0);
  drawChart($("rotation"), shown, 3);
  if (behind) schedule();
}

function drawChart(canvas, shown, firstColumn) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const peak = Math.max(1, ...shown.flatMap((row) => row.slice(firstColumn, firstColumn + 3).map(Math.abs)));
  const limit = Math.ceil(peak);
  const x = (index) => width - ((shown.length - 1 - index) * (width - LABEL_WIDTH)) / SHOWN;
  const y = (value) => height / 2 - (value / limit) * (height / 2 - 7);

  Object.assign(pen, { font: `11px ${style.fontFamily}`, textAlign: "right", lineJoin: "round", lineWidth: 1.5 });
  for (const level of [-limit, 0, limit]) {
    pen.fillStyle = style.getPropertyValue("--line");
    pen.fillRect(LABEL_WIDTH, Math.round(y(level)), width, 1);
    pen.fillStyle = style.getPropertyValue("--soft");
    pen.fillText(level, LABEL_WIDTH - 8, y(level) + 4);
  }
  ["--x", "--y", "--z"].forEach((colour, axis) => {
    pen.strokeStyle = style.getPropertyValue(colour);
    pen.beginPath();
    shown.forEach((row, index) => pen.lineTo(x(index), y(row[firstColumn + axis])));
    pen.stroke();
  });
}

addEventListener("resize", schedule);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", schedule);
