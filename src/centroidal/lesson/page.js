// Replays recorded frames. Labels, centres, regions and costs all come ready from the recording.
"use strict";

const FRAME_MILLISECONDS = 1100; // time to see the centres glide and to glance at the highlighted line
const UNASSIGNED = "#8a93a0";
const CURVE = { left: 76, right: 380, top: 20, bottom: 90 }; // within a curve's view box

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const { colours, markers, scenes } = JSON.parse(one("#recording").textContent);
const state = { scene: 0, run: 0, frame: 0, timer: null };
const scene = () => scenes[state.scene];
const frames = () => scene().runs[state.run].frames;
const last = () => frames().length - 1;

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function mark(selector, attribute, chosen) {
  all(selector).forEach((element, index) => element.setAttribute(attribute, index === chosen));
}

function drawRows(layer, frame) {
  const { points } = scene();
  frame.regions.forEach((corners, j) => add(layer, "polygon", { class: "region", points: corners, fill: colours[j] }));
  points.forEach(([x, y], row) => {
    const label = frame.labels[row];
    const look = { points: markers[label ?? 0], fill: colours[label] ?? UNASSIGNED };
    add(layer, "polygon", { class: "row", transform: `translate(${x} ${y})`, ...look });
  });
  for (const row of frame.switched) {
    add(layer, "circle", { class: "switched", cx: points[row][0], cy: points[row][1], r: 9 });
  }
}

function drawTrails(layer, past) {
  past[0].centres.forEach((_, j) => {
    const stops = past.map((frame) => frame.centres[j]);
    add(layer, "polyline", { class: "trail", points: stops.join(" ") });
    for (const [cx, cy] of stops) add(layer, "circle", { class: "stop", cx, cy, r: 3.5, fill: colours[j] });
  });
}

// The centres outlive a frame, so that they glide to their next places.
function moveCentres(drawing, centres) {
  centres.forEach(([x, y], j) => {
    let centre = all(".centre", drawing)[j];
    if (!centre) {
      centre = add(drawing, "g", { class: "centre" });
      add(centre, "circle", { r: 15, stroke: colours[j] });
      add(centre, "text", { dy: "0.35em" }, j + 1);
    }
    centre.style.transform = `translate(${x}px, ${y}px)`;
  });
}

function drawPlot(drawing, past) {
  const layer = drawing.firstChild ?? add(drawing, "g", {});
  layer.replaceChildren();
  drawRows(layer, past.at(-1));
  drawTrails(layer, past);
  moveCentres(drawing, past.at(-1).centres);
}

function drawCurve(figure) {
  const name = figure.id;
  const svg = one("svg", figure);
  const steps = frames().slice(1); // the start has no costs
  const values = steps.map((step) => step.costs[name]);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const height = (value) => CURVE.bottom - ((CURVE.bottom - CURVE.top) * (value - low)) / (high - low || 1);
  const across = (index) => CURVE.left + ((CURVE.right - CURVE.left) * index) / (values.length - 1);
  const places = values.map((value, index) => [across(index), height(value)]);
  const reached = places.slice(0, state.frame);
  svg.replaceChildren();
  for (const value of new Set([low, high])) {
    const y = height(value);
    add(svg, "line", { class: "level", x1: CURVE.left, x2: CURVE.right, y1: y, y2: y });
    add(svg, "text", { x: CURVE.left - 8, y: y + 4, "text-anchor": "end" }, steps[values.indexOf(value)].written[name]);
  }
  add(svg, "polyline", { class: "ahead", points: places.join(" ") });
  add(svg, "polyline", { class: "behind", points: reached.join(" ") });
  reached.forEach(([x, y], index) => {
    const present = index === reached.length - 1;
    add(svg, "circle", present ? { class: "present", cx: x, cy: y, r: 5 } : { cx: x, cy: y, r: 2.5 });
    if (name === "mean" && steps[index].rose) {
      add(svg, "text", { class: "rise", x, y: y - 9 }, present ? `▲ ${svg.dataset.rose}` : "▲");
    }
  });
  one("b", figure).textContent = frames()[state.frame].written[name] ?? "–";
}

function show(index) {
  state.frame = Math.max(0, Math.min(index, last()));
  const frame = frames()[state.frame];
  drawPlot(one("#plot .drawing"), frames().slice(0, state.frame + 1));
  all(".cost").forEach(drawCurve);
  mark("#code li", "aria-current", frame.line);
  one("#title").textContent = frame.title;
  one("#caption").textContent = frame.caption;
  Object.assign(one("#position"), { max: last(), value: state.frame });
  one("#position").setAttribute("aria-valuetext", frame.title);
  all("#first, #back").forEach((button) => button.setAttribute("aria-disabled", state.frame === 0));
  one("#next").setAttribute("aria-disabled", state.frame === last());
}

function pause() {
  clearInterval(state.timer);
  state.timer = null;
  one("#play").textContent = one("#play").dataset.play;
}

function advance() {
  show(state.frame === last() ? 0 : state.frame + 1);
  if (state.frame === last()) pause();
}

function playOrPause() {
  if (state.timer !== null) return pause();
  state.timer = setInterval(advance, FRAME_MILLISECONDS);
  one("#play").textContent = one("#play").dataset.pause;
  advance();
}

function goTo(index) {
  pause();
  show(index);
}

function chooseRun(index) {
  state.run = index;
  mark(".start", "aria-pressed", index);
  one("#plot .drawing").replaceChildren();
  goTo(0);
}

function chooseScene(index) {
  state.scene = index;
  mark(".scene", "aria-pressed", index);
  one("#about").textContent = scene().about;
  all(".axis").forEach((axis, number) => (axis.textContent = scene().axes[number]));
  all(".start").forEach((card, number) => {
    const run = scene().runs[number];
    one(".drawing", card).replaceChildren();
    drawPlot(one(".drawing", card), run.frames);
    one(".result", card).textContent = run.frames.at(-1).written.squares;
    one(".comparison", card).textContent = run.comparison;
  });
  chooseRun(0);
}

const actions = {
  first: () => goTo(0),
  back: () => goTo(state.frame - 1),
  play: playOrPause,
  next: () => goTo(state.frame + 1),
};
const keys = {
  Home: actions.first,
  ArrowLeft: actions.back,
  PageUp: actions.back, // what a presenter's remote sends
  " ": actions.play,
  ArrowRight: actions.next,
  PageDown: actions.next,
  End: () => goTo(last()),
};

function onClick(button, action) {
  button.addEventListener("click", (event) => {
    if (event.detail) button.blur(); // after a mouse click, space still means play
    action();
  });
}

for (const [id, action] of Object.entries(actions)) onClick(one(`#${id}`), action);
all(".scene").forEach((button, index) => onClick(button, () => chooseScene(index)));
all(".start").forEach((button, index) =>
  onClick(button, () => {
    chooseRun(index);
    one("#plot").scrollIntoView({ block: "nearest" });
  }),
);
one("#position").addEventListener("input", (event) => goTo(Number(event.target.value)));
document.addEventListener("keydown", (event) => {
  const pressesButton = event.key === " " && event.target.matches("button");
  if (!keys[event.key] || pressesButton || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  keys[event.key]();
});
chooseScene(0);
