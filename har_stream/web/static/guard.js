// A black screen that ignores the touches of a pocket. Only dragging the knob across lifts it.

import { $ } from "./dom.js";

const RELOCK_MS = 20000;
const knob = $("knob");
let grabbedX = null;
let relock = null;

function setLocked(locked) {
  $("guard").hidden = !locked;
  $("page").inert = locked;
}

function postponeRelock() {
  clearTimeout(relock);
  relock = setTimeout(() => ($("lesson").open ? postponeRelock() : setLocked(true)), RELOCK_MS);
}

/** Lock now, and again whenever the unlocked page has been left alone, until `release`. */
export function lock() {
  setLocked(true);
  addEventListener("pointerup", postponeRelock);
}

export function release() {
  setLocked(false);
  removeEventListener("pointerup", postponeRelock);
  clearTimeout(relock);
}

knob.onpointerdown = (event) => {
  grabbedX = event.clientX;
  knob.setPointerCapture(event.pointerId);
};
knob.onpointermove = (event) => {
  if (grabbedX === null) return;
  const travel = $("slider").clientWidth - knob.offsetWidth - 2 * knob.offsetLeft;
  const moved = Math.max(0, Math.min(travel, event.clientX - grabbedX));
  knob.style.translate = `${moved}px`;
  knob.onpointerup = moved > 0.9 * travel ? () => setLocked(false) : null;
};
knob.onlostpointercapture = () => {
  grabbedX = knob.onpointerup = null;
  knob.style.translate = "";
};
// A keyboard or a screen reader clicks without a pointer.
knob.onclick = (event) => event.detail === 0 && setLocked(false);
$("guard").oncontextmenu = (event) => event.preventDefault();
