// The sliders and menus, and keeping the page up with them.

const CURVE_POINTS = 25, MOST_LEVELS = 24, LEVEL_LETTERS = 36;
const MOST_STICKY = 0.4; // of the screen's height
const FIRST_TURN = 40, LATER_TURN = 10; // milliseconds of work, after which the browser gets its turn

let values = inputs.map((input) => input.typical);
let typed = []; // inputs, since a slider last moved
let work = null;
const mistakes = new Map(); // input -> why its box cannot be read
const inView = new Set();
const keepsTies = () => byId("ties")?.checked ?? false;
const isPart = (index) => keepsTies() && model.ties.some((tie) => tie.isSum && [tie.input, ...tie.others].includes(index));
const isComputed = (index) => keepsTies() && model.ties.some((tie) => tie.input === index && !tie.isSum);

function slider(input, index) {
  const [min, max] = [input.low, input.high].map((end) => (input.log ? Math.log(end) : end));
  let step = input.isWhole && !input.log && max - min <= 200 ? 1 : "any";
  if (input.isDaily || (input.kind === "date" && max - min > 64 * DAY)) step = DAY * Math.ceil((max - min) / DAY / 400);
  const range = element("input", { type: "range", min, max, step, "aria-label": input.name });
  range.addEventListener("input", () => {
    const value = input.log ? Math.exp(range.valueAsNumber) : range.valueAsNumber;
    const plain = input.isWhole || input.kind !== "number" ? Math.round(value) : rounded(value, input);
    move(index, clamp(plain, input.low, input.high), range);
  });
  return range;
}

function box(input, index) {
  const field = element("input", { type: "text", id: `input-${index}`, autocomplete: "off" });
  field.addEventListener("input", () => {
    try {
      const lacksSign = input.isPercent && /\d\s*$/.test(field.value);
      move(index, readCell(index, field.value + (lacksSign ? "%" : "")), field);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      mistakes.set(index, `${input.name}: “${field.value}” ${error.message}`);
      refresh(field);
    }
  });
  return field;
}

function menu(input, index) {
  const options = input.levels.map((level, code) => element("option", { value: code }, level));
  if (input.hasMissing) options.unshift(element("option", { value: NaN }, "(blank)"));
  const field = element("select", { id: `input-${index}` }, ...options);
  field.addEventListener("input", () => move(index, Number(field.value), field));
  return field;
}

const panels = inputs.map((input, index) => {
  const plot = shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true });
  const [top, bottom] = ["high", "low"].map((end) => element("small", { class: end }));
  const label = element("label", { for: `input-${index}`, title: input.name }, input.name + (input.isDuration ? " (seconds)" : ""));
  const node = element("div", { class: "panel" }, label, element("div", { class: "plot" }, plot, top, bottom));
  const range = input.levels.length ? null : slider(input, index);
  const field = range ? box(input, index) : menu(input, index);
  const ends = [input.low, input.high].map((end) => showValue(input, end));
  const texts = range ? ends.map((end) => (input.kind === "date" ? end.slice(0, 10) : end)) : input.levels;
  const doFit = range || Math.max(...texts.map((text) => text.length)) * texts.length <= LEVEL_LETTERS;
  const chosen = doFit ? null : element("small"); // a menu cuts a long level short
  const ticks = doFit ? texts.map((text) => element("small", {}, text)) : [chosen];
  node.append(...(range ? [range] : []), element("div", { class: range ? "ends" : "levels" }, ...ticks), field);
  return { input, index, node, plot, top, bottom, range, field, chosen };
});

function settings({ input, index }) {
  const { low, high, levels, log, isWhole } = input;
  if (levels.length) {
    const first = Math.floor((values[index] || 0) / MOST_LEVELS) * MOST_LEVELS;
    return [...levels.keys()].slice(first, first + MOST_LEVELS);
  }
  const count = isWhole && !log ? Math.min(high - low + 1, CURVE_POINTS) : CURVE_POINTS;
  const even = Array.from({ length: count }, (_, n) => n / (count - 1 || 1));
  const found = even.map((share) => (log ? low * (high / low) ** share : low + share * (high - low)));
  // The curve must pass through the point itself.
  return [...found, values[index]].filter(Number.isFinite).map((v) => clamp(v, low, high)).sort((a, b) => a - b);
}

function changed(index, value, kept = []) {
  const row = values.map((own, i) => (i === index ? value : own));
  return keepsTies() && !isComputed(index) ? tied(row, index, kept) : row;
}

function* curves(point, o, chosen) {
  const axis = axisFor(o, point);
  for (const panel of chosen) {
    const rows = settings(panel).map((value) => screened(changed(panel.index, value)));
    drawCurve(panel, assessNear(point, rows), point, o);
    panel.top.textContent = showOutput(o, axis.high);
    panel.bottom.textContent = showOutput(o, axis.low);
    panel.node.classList.remove("stale");
    yield;
  }
}

// What is in view comes first, and then the bars are refined.
function* redraw(point, o) {
  yield* curves(point, o, panels.filter((panel) => inView.has(panel.node) || !inView.size));
  const rounds = explain(point, (found) => {
    drawBars(point, found, o);
    byId("bars").classList.remove("stale");
  });
  while (byId("bars").classList.contains("stale")) yield rounds.next();
  yield* curves(point, o, panels.filter((panel) => panel.node.classList.contains("stale")));
  yield "pause";
  yield* rounds;
}

// The work takes several turns, and a new move abandons them.
function goOn(steps, until) {
  if (steps !== work) return;
  for (let step = steps.next(); !step.done; step = steps.next()) {
    if (step.value === "pause" || performance.now() > until) {
      setTimeout(() => goOn(steps, performance.now() + LATER_TURN));
      return;
    }
  }
  byId("profiler").setAttribute("aria-busy", false);
}

function showControls(point, source) {
  for (const { input, index, node, range, field, chosen } of panels) {
    const value = values[index], text = showValue(input, value, isComputed(index) ? 4 : 7);
    if (chosen) chosen.textContent = text;
    if (range) field.placeholder = text || "blank";
    if (field !== source && !mistakes.has(index)) field.value = range ? text : value;
    if (range && range !== source) range.value = input.log ? Math.log(value) : value;
    range?.setAttribute("aria-valuetext", text);
    for (const control of range ? [range, field] : []) control.disabled = isComputed(index);
    field.setAttribute("aria-invalid", mistakes.has(index));
    node.classList.toggle("outside", point.outside.includes(index));
    node.classList.add("stale");
  }
}

function refresh(source = null) {
  const since = performance.now(), point = assess(values);
  if (mistakes.size) {
    point.predicted.fill(NaN);
    point.intervals = [];
  }
  showControls(point, source);
  drawAnswer(point);
  drawSign(...(mistakes.size ? ["bad", `No prediction. ${listed([...mistakes.values()])}.`] : standing(point)));
  byId("bars").classList.add("stale");
  const hasAnswer = point.predicted.every(Number.isFinite), chosen = Number(byId("output").value);
  const o = chosen < 0 ? likeliest(point) : chosen;
  work = hasAnswer ? redraw(point, o) : null;
  byId("profiler").setAttribute("aria-busy", hasAnswer);
  if (!hasAnswer) return byId("bars").replaceChildren();
  byId("explained").textContent = model.label === null ? outputs[o].name : `the probability of ${outputs[o].name}`;
  goOn(work, since + FIRST_TURN);
}

function move(index, value, source) {
  mistakes.delete(index);
  const isTheRest = Number.isNaN(value) && isPart(index); // an empty part is what the others leave
  typed = source.type === "text" ? [...typed.filter((own) => own !== index), ...(isTheRest ? [] : [index])] : [];
  if (!isTheRest) values = changed(index, value, typed);
  refresh(source);
}

// With a part that is blank as what the others leave.
function keepingTies(row) {
  const filled = [...row];
  for (const { input, others, numerator } of model.ties.filter((tie) => tie.isSum)) {
    const parts = [...others, input], blank = parts.filter((index) => Number.isNaN(row[index]));
    const left = parts.reduce((rest, index) => rest - (row[index] || 0), numerator.at(-1));
    for (const index of blank) filled[index] = rounded(left / blank.length, inputs[index], 11);
  }
  return tied(filled, -1);
}

// A row that breaks a tie is shown as it is, with the box unticked.
function showRow(row) {
  const holds = keepingTies(row).every((value, index) => {
    const { low, high } = inputs[index];
    return Object.is(value, row[index]) || Math.abs(value - row[index]) <= (high - low) / 100;
  });
  if (!holds) byId("ties").checked = false;
  goTo(row);
}

function goTo(row) {
  mistakes.clear();
  typed = [];
  values = [...row];
  refresh();
}

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
});
for (const { node } of panels) {
  byId("panels").append(node);
  watcher.observe(node);
}
if (model.label !== null) byId("output").append(element("option", { value: -1 }, "the likeliest class"));
byId("output").append(...outputs.map(({ name }, o) => element("option", { value: o }, name)));
byId("choice").hidden = outputs.length === 1;
byId("output").addEventListener("input", () => refresh());
byId("ties")?.addEventListener("input", () => goTo(keepsTies() ? keepingTies(values) : values));
byId("reset").addEventListener("click", () => goTo(inputs.map((input) => input.typical)));
new ResizeObserver(() => {
  // A tall answer scrolls with the page, and the keyboard's focus never ends up under a short one.
  const height = byId("top").offsetHeight, sticks = height <= MOST_STICKY * innerHeight;
  byId("top").style.position = sticks ? "" : "static";
  document.documentElement.style.setProperty("--answer-height", `${(sticks ? height : 0) + 8}px`);
}).observe(byId("top"));
refresh();
