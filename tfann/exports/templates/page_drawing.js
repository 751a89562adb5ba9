// Elements, curves and bars. Users' text only ever goes into text nodes and attributes.

const MOST_BARS = 12, MOST_CLASSES = 6;
const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

// Its namespace is that of an element which the parser made.
const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("blank").namespaceURI, tag), attributes, children);

// From values to shares of a range.
function scaleOf({ low, high, log }) {
  const linear = log ? Math.log : (value) => value;
  return (value) => (linear(value) - linear(low)) / (linear(high) - linear(low) || 1);
}

// The target's training range, so that curves keep one scale as the point moves.
function axisFor(o, point) {
  const { low, high, log } = outputs[o], now = Number.isFinite(point.predicted[o]) ? point.predicted[o] : low;
  return { low: Math.min(low, now), high: Math.max(high, now), log };
}

function drawCurve(panel, points, point, o) {
  const { input, index } = panel, up = scaleOf(axisFor(o, point)), along = scaleOf(input);
  const isCategory = input.levels.length > 0;
  const x = (value) => (100 * (isCategory ? (value - points[0].values[index] + 0.5) / points.length : along(value))).toFixed(2);
  const y = (value) => clamp(96 - 92 * up(value), -100, 200).toFixed(2);
  const pairs = (own, height) => own.map((p) => `${x(p.values[index])},${y(height(p))}`).join(" ");
  const known = points.filter((p) => Number.isFinite(p.predicted[o])), shapes = [];
  const runs = (test) => {
    const found = [[]];
    known.forEach((p) => (test(p) ? found.at(-1).push(p) : found.push([])));
    return found.filter((run) => run.length);
  };
  const hasInterval = (p) => p.intervals.length && Number.isFinite(p.intervals[o][0]);
  if (isCategory) {
    for (const p of known) {
      const at = x(p.values[index]), dot = `M${at},${y(p.predicted[o])}h0.01`;
      const ends = hasInterval(p) ? p.intervals[o].map(y) : null;
      if (ends) shapes.push(shape("path", { class: "whisker", d: `M${at},${ends[0]}V${ends[1]}` }));
      shapes.push(shape("path", { class: "dot", d: dot }, shape("title", {}, input.levels[p.values[index]])));
    }
  } else {
    for (const run of runs(hasInterval)) {
      const edges = [pairs(run, (p) => p.intervals[o][0]), pairs([...run].reverse(), (p) => p.intervals[o][1])];
      shapes.push(shape("polygon", { class: "band", points: edges.join(" ") }));
    }
    const others = model.label !== null && outputs.length <= MOST_CLASSES ? outputs.keys() : [];
    for (const other of others) {
      if (other !== o) shapes.push(shape("polyline", { class: "other", points: pairs(known, (p) => p.predicted[other]) }));
    }
    shapes.push(shape("polyline", { class: "guess", points: pairs(known, (p) => p.predicted[o]) }));
    for (const run of runs((p) => !p.isOutside)) {
      shapes.push(shape("polyline", { class: "curve", points: pairs(run, (p) => p.predicted[o]) }));
    }
  }
  if (Number.isFinite(point.predicted[o] + point.values[index])) {
    const d = `M${x(point.values[index])},0V100M0,${y(point.predicted[o])}H100`;
    shapes.push(shape("path", { class: "cross", d }));
  }
  panel.plot.replaceChildren(...shapes);
}

function drawBars(point, { sizes, baseline }, o) {
  let bars = inputs.map((input, index) => ({
    name: `${input.name} = ${showValue(input, point.values[index]) || "blank"}`,
    size: sizes[index][o],
  }));
  bars.sort((a, b) => Math.abs(b.size) - Math.abs(a.size));
  if (bars.length > MOST_BARS + 1) {
    const rest = bars.slice(MOST_BARS), size = rest.reduce((sum, bar) => sum + bar.size, 0);
    bars = [...bars.slice(0, MOST_BARS), { name: `${rest.length} other inputs`, size }];
  }
  const largest = Math.max(...bars.map((bar) => Math.abs(bar.size))) || 1;
  const row = (name, text, ...bar) =>
    element("tr", {}, element("th", { scope: "row" }, name), element("td", {}, text), element("td", { class: "track" }, ...bar));
  const rows = bars.map(({ name, size }) => {
    const bar = element("div", { class: size < 0 ? "down" : "up" });
    bar.style.width = `${(50 * Math.abs(size)) / largest}%`;
    return row(name, (size < 0 ? "−" : "+") + showOutput(o, Math.abs(size), rounded), bar);
  });
  const [first, last] = [baseline[o], point.predicted[o]].map((value) => showOutput(o, value));
  byId("bars").replaceChildren(row("Mean prediction", first), ...rows, row("This prediction", last));
}

function drawAnswer(point) {
  const card = (name, value, small) =>
    element("div", {}, element("span", {}, name), element("strong", {}, value), element("small", {}, small));
  let cards;
  if (model.label === null) {
    cards = outputs.map(({ name }, o) => {
      const [low, high] = point.intervals[o] ?? [], level = `${100 * model.level}% interval`;
      let ends = `${level}: ${showOutput(o, low)} to ${showOutput(o, high)}`;
      if (!Number.isFinite(low)) ends = `No interval: ${model.intervals.length ? "this is too far from the data to tell the error" : "the model was not tested on enough other rows"}`;
      return card(name, showOutput(o, point.predicted[o]), Number.isFinite(point.predicted[o]) ? ends : "");
    });
  } else {
    const ranked = [...outputs.keys()].sort((a, b) => point.predicted[b] - point.predicted[a]);
    const odds = ranked.slice(0, MOST_CLASSES).map((o) => `${outputs[o].name} ${showOutput(o, point.predicted[o])}`);
    cards = [card(model.label, outputs[likeliest(point)]?.name ?? "–", odds.join(" · "))];
  }
  byId("answer").replaceChildren(...cards);
}

function drawSign(style, text) {
  byId("top").className = style;
  if (byId("sign").textContent !== text) byId("sign").textContent = text;
}
