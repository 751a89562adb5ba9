// The network. Each input adds a term of its own to the sums of the members' first layers.

function unpacked(value) {
  if (Array.isArray(value)) return value.map(unpacked);
  if (value === null || typeof value !== "object") return value;
  if (!("bytes" in value)) {
    return Object.fromEntries(Object.entries(value).map(([key, own]) => [key, unpacked(own)]));
  }
  const { buffer } = Uint8Array.from(atob(value.bytes), (letter) => letter.charCodeAt(0));
  return value.width === 4 ? Float64Array.from(new Float32Array(buffer)) : new Float64Array(buffer);
}

const model = unpacked(MODEL);
const { inputs, outputs, members, law } = model;
// A formula's readings follow the networks' units, as sums of one term each.
const firstBias = Float64Array.from([...members.flatMap((member) => [...member.layers[0].bias]), ...READINGS.map(() => 0)]);
const UNITS = firstBias.length;
const curvesOfFeatures = members.map((member) => new Map(member.curves.map((c, i) => [c.feature, i])));

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const tanh = (z) => 1 - 2 / (Math.exp(2 * z) + 1); // faster than Math.tanh

function erf(z) {
  if (!(Math.abs(z) < 6)) return Math.sign(z);
  let sum = 0;
  for (let term = z, n = 3; sum + term !== sum; n += 2) {
    sum += term;
    term *= (2 * z * z) / n;
  }
  return (2 / Math.sqrt(Math.PI)) * Math.exp(-z * z) * sum;
}

// The knots on either side of x, and how far it is from the first to the second.
function between(knots, x) {
  let above = 0;
  for (let end = knots.length; above < end; ) {
    const middle = (above + end) >> 1;
    if (knots[middle] <= x) above = middle + 1;
    else end = middle;
  }
  if (above === 0) return [0, 0, 0];
  if (above === knots.length) return [above - 1, above - 1, 0];
  return [above - 1, above, (x - knots[above - 1]) / (knots[above] - knots[above - 1])];
}

function addRow(sums, start, kernel, row, width, factor) {
  for (let unit = 0; unit < width; unit++) sums[start + unit] += factor * kernel[row * width + unit];
}

function addTerm(sums, start, index, value, sign) {
  members.forEach((member, m) => {
    const { kernel, bias } = member.layers[0];
    for (const feature of inputs[index].features) {
      const x = FEATURES[feature](value);
      addRow(sums, start, kernel, feature, bias.length, sign * x);
      const place = curvesOfFeatures[m].get(feature);
      if (place === undefined) continue;
      const { knots, values } = member.curves[place];
      const depth = values.length / knots.length;
      const [left, right, share] = between(knots, x);
      for (let d = 0; d < depth; d++) {
        const height = (1 - share) * values[left * depth + d] + share * values[right * depth + d];
        addRow(sums, start, kernel, FEATURES.length + place * depth + d, bias.length, sign * height);
      }
    }
    start += bias.length;
  });
  READINGS.forEach((reading, r) => law.inputs[r] === index && (sums[start + r] += sign * reading(value)));
}

function sumsOf(values) {
  const sums = firstBias.slice();
  values.forEach((value, index) => addTerm(sums, 0, index, value, 1));
  return sums;
}

// Two rows by two units at a time, since loading numbers is what takes the time.
function dense(h, count, { kernel, bias }) {
  const width = bias.length, size = kernel.length / width, found = new Float64Array(count * width);
  for (let row = 0; row < count; row += 2) {
    const next = Math.min(row + 1, count - 1), a = row * size, b = next * size;
    for (let unit = 0; unit < width; unit += 2) {
      const other = Math.min(unit + 1, width - 1), u = unit * size, v = other * size;
      let au = bias[unit], av = bias[other], bu = au, bv = av;
      for (let i = 0; i < size; i++) {
        const ha = h[a + i], hb = h[b + i], ku = kernel[u + i], kv = kernel[v + i];
        au += ha * ku;
        av += ha * kv;
        bu += hb * ku;
        bv += hb * kv;
      }
      found[row * width + unit] = au;
      found[row * width + other] = av;
      found[next * width + unit] = bu;
      found[next * width + other] = bv;
    }
  }
  return found;
}

// For each row of the sums, the outputs in the network's units.
function finish(sums) {
  const count = sums.length / UNITS;
  const found = Array.from({ length: count }, () => outputs.map(() => 0));
  let start = 0;
  for (const { layers, shares } of members) {
    const width = layers[0].bias.length;
    let h = new Float64Array(count * width);
    for (let row = 0; row < count; row++) {
      for (let unit = 0; unit < width; unit++) h[row * width + unit] = sums[row * UNITS + start + unit];
    }
    layers.forEach((layer, n) => {
      if (n) h = dense(h, count, layer);
      ACTIVATIONS[layer.activation](h);
    });
    found.forEach((own, row) => shares.forEach((share, o) => (own[o] += share * h[row * own.length + o])));
    start += width;
  }
  if (!law) return found;
  return found.map(([y], row) => {
    const u = law.digits.map((digits, r) => Math.round(sums[row * UNITS + start + r] * digits) / digits);
    const raw = (CORRECTED(LAW(u, law.parameters), y * outputs[0].scale) - law.center) / outputs[0].scale;
    return [Number.isFinite(raw) ? raw : NaN];
  });
}

function decode(raw) {
  if (model.label === null) return raw.map((y, o) => DECODERS[o](y));
  const top = Math.max(...raw), odds = raw.map((y) => Math.exp(y - top));
  const total = odds.reduce((a, b) => a + b);
  return odds.map((own) => own / total);
}
