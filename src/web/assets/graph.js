// Pans and zooms the graph, by pointer, wheel, two fingers or keyboard. The hub lays it out.

const ZOOMS = { least: 0.3, most: 12 };
const KEY_STEP = 60;

/** A pointer that has moved further than this is dragging, and clicks nothing. */
const CLICK_PIXELS = 4;

let view = new DOMMatrix();
let travelled = 0;

/** @type {Map<number, DOMPoint>} */
const pointers = new Map();

/** @param {Event} event */
function canvasOf(event) {
  return event.target instanceof Element ? event.target.closest("#graph")?.querySelector("svg") : null;
}

/**
 * @param {SVGSVGElement} svg
 * @param {{clientX: number, clientY: number}} at
 */
function pointOn(svg, { clientX, clientY }) {
  return new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM()?.inverse());
}

export function draw() {
  document.getElementById("view")?.setAttribute("transform", view.toString());
}

/**
 * @param {number} x
 * @param {number} y
 */
function pan(x, y) {
  view = new DOMMatrix().translate(x, y).multiply(view);
  draw();
}

/**
 * @param {SVGSVGElement} svg
 * @param {number} factor Zero goes back to the whole graph.
 * @param {DOMPoint} [around] The default is the middle.
 */
function zoom(svg, factor, around) {
  const box = svg.viewBox.baseVal;
  const { x, y } = around ?? { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  const scale = Math.min(ZOOMS.most, Math.max(ZOOMS.least, view.a * factor)) / view.a;
  view = factor ? new DOMMatrix().scale(scale, scale, 1, x, y).multiply(view) : new DOMMatrix();
  draw();
}

/** @param {PointerEvent} event */
function move(event) {
  const svg = /** @type {SVGSVGElement | null} */ (document.querySelector("#graph svg"));
  const before = pointers.get(event.pointerId);
  if (!svg || !before) return;
  const now = pointOn(svg, event);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  const distance = (/** @type {DOMPoint} */ a, /** @type {DOMPoint} */ b) => Math.hypot(a.x - b.x, a.y - b.y);
  travelled += distance(before, now) * (svg.getScreenCTM()?.a ?? 1);
  pointers.set(event.pointerId, now);
  if (other) zoom(svg, distance(now, other) / (distance(before, other) || 1) || 1, other);
  else pan(now.x - before.x, now.y - before.y);
}

/** @param {MouseEvent} event */
function click(event) {
  const svg = canvasOf(event);
  const button = event.target instanceof HTMLButtonElement ? event.target : null;
  if (svg && button) zoom(svg, Number(button.dataset.zoom));
  else if (svg && event.detail > 0 && travelled > CLICK_PIXELS) event.preventDefault();
}

/** @param {KeyboardEvent} event */
function press(event) {
  const svg = canvasOf(event);
  const step = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  const factor = { "+": 1.4, "=": 1.4, "-": 0.7, 0: 0 }[event.key];
  if (!svg || event.ctrlKey || event.metaKey || event.altKey || (!step && factor === undefined)) return;
  event.preventDefault();
  if (step) pan(step[0] * KEY_STEP, step[1] * KEY_STEP);
  else zoom(svg, factor ?? 0);
}

export function attend() {
  const canvas = document.getElementById("content");
  canvas?.addEventListener("pointerdown", (event) => {
    const svg = canvasOf(event);
    travelled = 0;
    if (svg && event.button === 0) pointers.set(event.pointerId, pointOn(svg, event));
  });
  canvas?.addEventListener("wheel", (event) => {
    const svg = canvasOf(event);
    if (!svg) return;
    event.preventDefault();
    zoom(svg, Math.exp(-event.deltaY / 400), pointOn(svg, event));
  }, { passive: false });
  canvas?.addEventListener("dragstart", (event) => canvasOf(event) && event.preventDefault());
  canvas?.addEventListener("click", click);
  canvas?.addEventListener("keydown", press);
  addEventListener("pointermove", move);
  addEventListener("pointerup", (event) => pointers.delete(event.pointerId));
  addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
}
