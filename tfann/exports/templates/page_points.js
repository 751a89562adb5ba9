// What the model says of a point: its prediction, its intervals, and how near the data it lies.

const DAY = 86400;
const limits = model.constants;
const featureInputs = [];
inputs.forEach((input, index) => input.features.forEach((f) => (featureInputs[f] = index)));
const encode = (values) => FEATURES.map((feature, f) => feature(values[featureInputs[f]]));

function dot(a, b, start = 0) {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[start + i];
  return sum;
}

// From the nearest cluster of the training rows, whose edge is 1.
function distance(region, x) {
  const standard = region.center.map((center, s) => (x[region.features[s]] - center) / region.scale[s]);
  const along = Float64Array.from(region.axes, (axis) => dot(standard, axis));
  const across = Math.max(dot(standard, standard) - dot(along, along), 0) / region.leftover ** 2;
  const squares = region.means.map((mean, k) => {
    const offset = along.map((place, r) => place - mean[r]);
    let sum = 0;
    for (let r = 0; r < along.length; r++) sum += dot(offset, region.whiteners[k], r * along.length) ** 2;
    return sum;
  });
  return Math.sqrt(Math.min(...squares) + across);
}

const lacksNumber = (values) => values.some((v, i) => Number.isNaN(v) && !inputs[i].levels.length);

// A later time and a filled-in number have a measured cost, and do not count as distance.
function distanceForIntervals(values, x) {
  const index = Math.max(-1, ...model.intervals.map((own) => own.unknowns?.sign ?? -1));
  if (index >= 0 && !inputs[index].levels.length) {
    x = encode(values.map((v, i) => (i === index ? clamp(v, inputs[i].low, inputs[i].high) : v)));
  }
  const found = distance(model.region, x);
  return lacksNumber(values) ? Math.min(found, limits.unlike) : found;
}

function usualHalfWidth({ knots, center, scale, coefficients: c, bounds, ratio }, x, raw, far) {
  const [left, right, share] = between(knots, raw), first = knots.length + 2;
  let size = c[0] + (1 - share) * c[1 + left] + share * c[1 + right];
  size += c[first - 1] * limits.distanceGain * (Math.min(far, limits.distanceReach) - limits.usualDistance);
  center.forEach((middle, f) => {
    const z = clamp((x[f] - middle) / scale[f], -limits.featureReach, limits.featureReach);
    size += c[first + f] * z + c[first + center.length + f] * (Math.abs(z) - limits.meanAbsolute);
  });
  size = clamp(size, bounds[0], bounds[1]);
  const away = Math.max(far - limits.away, 0);
  size += Math.min(away, 1) * Math.max(c[0] - size, 0);
  return ratio * Math.exp(size) * (1 + away);
}

// The multiple of the error for a later time or a new specimen that holds here.
function reach({ sign, horizon }, values) {
  if (sign < 0) return 1;
  const { levels, low, high } = inputs[sign], value = values[sign];
  if (levels.length) return value >= 0 ? 0 : 1;
  const beyond = Math.max(value - high, low - value);
  return beyond > 0 ? Math.max(beyond / horizon, 1) : 0;
}

// Past the range of a number, the prediction's move is in doubt, and so is the same step inwards.
function doubtPastEdges(values, raw) {
  const [low, high, lowest, highest] = model.edges;
  if (!values.some((v, i) => v < low[i] || v > high[i])) return { doubts: raw.map(() => 0), isFar: false };
  const edge = values.map((v, i) => clamp(v, low[i], high[i]));
  const inwards = values.map((v, i) => clamp(2 * edge[i] - v, low[i], high[i]));
  const [atEdge, inside] = [edge, inwards].map((point) => finish(sumsOf(point))[0]);
  const moves = raw.map((output, o) => Math.max(Math.abs(output - atEdge[o]), Math.abs(inside[o] - atEdge[o])));
  return { doubts: moves.map((move) => limits.edgeDoubt * move), isFar: values.some((v, i) => v < lowest[i] || v > highest[i]) };
}

// What the uncertainty of a formula's parameters adds, with the rows' scatter if nothing corrects it.
function lawHalfWidth(values) {
  const u = READINGS.map((reading, r) => reading(values[law.inputs[r]]));
  const at = (axis, side) => LAW(u, law.parameters.map((p, k) => p + side * law.nudge * axis[k]));
  const slopes = law.axes.map((axis) => (at(axis, 1) - at(axis, -1)) / (2 * law.nudge));
  return (law.t * Math.hypot(members.length ? 0 : law.scatter, ...slopes)) / outputs[0].scale;
}

function intervalsAt(values, x, raw) {
  const far = model.intervals.length && !law?.holdsBeyond ? distanceForIntervals(values, x) : 0;
  const { doubts, isFar } = doubtPastEdges(values, raw);
  return model.intervals.map((own, o) => {
    let half = members.length ? usualHalfWidth(own, x, raw[o], far) : 0, away = far;
    if (law) half = Math.hypot(half, lawHalfWidth(values));
    if (own.unknowns) {
      const { harder, missing } = own.unknowns, times = reach(own.unknowns, values);
      const added = values.reduce((sum, v, i) => sum + (Number.isNaN(v) ? missing[i] ** 2 : 0), 0);
      half = Math.sqrt(Math.max(half, times * harder) ** 2 + added);
      away = Math.max(far, times);
    }
    const { low, high, log, scale } = outputs[o];
    const isVast = half * scale > (log ? Math.log(high / low) : high - low);
    if (far > limits.meaningless || (away > limits.unlike && isVast)) half = NaN;
    half = isFar && doubts[o] > Math.min(half, 1) ? NaN : Math.hypot(half, doubts[o]);
    return [DECODERS[o](raw[o] - half), DECODERS[o](raw[o] + half)];
  });
}

// To some digits of a column's range or, in logarithm, of the value itself.
function rounded(value, { low, high, log }, digits = 4) {
  const size = log ? Math.abs(value) : high - low || Math.abs(value);
  if (!size || !Number.isFinite(value)) return value;
  const unit = 10 ** Math.min(Math.floor(Math.log10(size)) + 1 - digits, log ? Infinity : 0);
  return Number((Math.round(value / unit) * unit).toPrecision(15));
}

// An end of a range counts as inside, also as the page prints it: rounded, or as a day.
function isOutside(value, input) {
  const ends = [input.low, input.high];
  const printed = input.kind === "date" ? [input.low - DAY + 1] : ends.map((end) => rounded(end, input));
  return value < Math.min(...ends, ...printed) || value > Math.max(...ends, ...printed);
}

function pointAt(values, raw) {
  const places = (test) => inputs.map((_, i) => i).filter((i) => test(values[i], inputs[i], i));
  const faults = places((value, _, i) => IS_FAULT[i](value));
  if (faults.length) raw = raw.map(() => NaN);
  const x = encode(values), far = lacksNumber(values) ? 0 : distance(model.tolerantRegion, x);
  const outside = places(isOutside);
  return {
    values,
    predicted: decode(raw),
    intervals: intervalsAt(values, x, raw),
    faults,
    missing: places((value) => Number.isNaN(value)),
    outside,
    isOutside: outside.length > 0 || far > limits.unlike,
    isRemote: far > limits.away,
  };
}

const screened = (values) => Array.from(values, (v, i) => (MEANS_MISSING[i](v) ? NaN : v));

function assess(given) {
  const values = screened(given), sums = sumsOf(values);
  return { ...pointAt(values, finish(sums)[0]), sums };
}

// Rows that differ from a point in few inputs.
function assessNear(point, rows) {
  const sums = new Float64Array(rows.length * UNITS);
  rows.forEach((values, row) => {
    sums.set(point.sums, row * UNITS);
    values.forEach((value, index) => {
      if (Object.is(value, point.values[index])) return;
      addTerm(sums, row * UNITS, index, point.values[index], -1);
      addTerm(sums, row * UNITS, index, value, 1);
    });
  });
  return finish(sums).map((raw, row) => pointAt(rows[row], raw));
}

// After one input has moved: a sum's other parts keep their proportions, and formulas follow.
// Parts that were `typed` stay as they are, but for the earliest if no other is left.
function tied(values, moved, typed = []) {
  values = [...values];
  for (const { input, others, numerator, isSum } of model.ties) {
    const parts = [...others, input], total = (own) => own.reduce((sum, index) => sum + values[index], 0);
    if (!isSum || !parts.includes(moved)) continue;
    const rest = parts.filter((index) => index !== moved && !typed.includes(index));
    if (!rest.length) rest.push(typed.find((index) => index !== moved && parts.includes(index)));
    const had = total(rest), left = numerator.at(-1) - total(parts) + had;
    if (Number.isNaN(left + had)) continue;
    for (const index of rest) values[index] = rounded(had ? (values[index] * left) / had : left / rest.length, inputs[index]);
    // The largest takes up the others' rounding.
    const largest = rest.reduce((a, b) => (Math.abs(values[b]) > Math.abs(values[a]) ? b : a));
    values[largest] = rounded(values[largest] + numerator.at(-1) - total(parts), inputs[largest], 11);
  }
  for (const { input, others, numerator, denominator, log, isSum } of [...model.ties].reverse()) {
    if (isSum && [...others, input].includes(moved)) continue;
    const terms = [...others.map((index) => (log ? Math.log(values[index]) : values[index])), 1];
    const ratio = dot(terms, numerator) / dot(terms, denominator);
    if (Number.isFinite(ratio)) values[input] = rounded(log ? Math.exp(ratio) : ratio, inputs[input], 11);
  }
  return values;
}
