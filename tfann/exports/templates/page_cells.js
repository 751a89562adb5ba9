// Values as text, both ways. What could be read in two ways is refused.

class Unreadable extends Error {}

const NO_VALUE = /^(|na|n\/a|nan|null|none|\?|-|\.|\*+|#[a-z0-9/]+[!?]?)$/i;
const POINTED = /^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d*)?(e[-+]?\d+)?$/i;

const tidy = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();
const swapMarks = (text) => text.replace(/[.,]/g, (mark) => (mark === "." ? "," : "."));

// The number that a text is with a decimal point, and with a decimal comma.
function readings(text) {
  const plain = text.replace("−", "-").replace(/^(-?)[$€£¥] ?| ?[$€£¥]$/, "$1").replace(/(\d)[ '’](?=\d{3}(\D|$))/g, "$1").replace(/ ?%$/, "");
  return [plain, swapMarks(plain)].map((own) => {
    const value = POINTED.test(own) && /\d/.test(own) ? Number(own.replaceAll(",", "")) : NaN;
    return text.endsWith("%") ? Number((value / 100).toPrecision(15)) : value;
  });
}

// "." or ",", if the texts show which is their decimal mark.
function decimalMark(texts) {
  const marks = new Set();
  for (const [pointed, other] of texts.map(readings)) {
    if (Number.isNaN(pointed) !== Number.isNaN(other)) marks.add(Number.isNaN(other) ? "." : ",");
  }
  return marks.size === 1 ? [...marks][0] : null;
}

function readNumber(text, mark) {
  const [pointed, other] = readings(text);
  if (Number.isNaN(pointed) && Number.isNaN(other)) throw new Unreadable("is not a number");
  if (Number.isNaN(pointed) || Number.isNaN(other)) return Number.isNaN(other) ? pointed : other;
  if (mark) return mark === "." ? pointed : other;
  if (!text.includes(",")) return pointed;
  throw new Unreadable(`may be ${pointed} or ${other}; write it as one of those`);
}

const spellings = inputs.map((input) => input.spellings?.map((pairs) => new Map(pairs)));

function readCell(index, cell, mark = null) {
  const input = inputs[index], text = tidy(cell);
  if (input.levels.length) {
    const [exact, lower] = spellings[index];
    const code = exact.has(text) ? exact.get(text) : lower.get(text.toLowerCase());
    if (code === undefined && !text) return NaN;
    if (code === undefined) throw new Unreadable("is not a level that the model knows");
    return code ?? NaN;
  }
  if (NO_VALUE.test(text) || model.missing.includes(text)) return NaN;
  if (input.kind === "date") return readMoment(text, input);
  if (input.kind === "time") return readClock(text) - zoneOffset(input.zone, 0);
  if (input.isDuration && text.includes(":")) return readClock(text, Infinity);
  if (input.isWhole && input.high === 1 && /^(true|false)$/i.test(text)) return Number(/^t/i.test(text));
  return readNumber(text, mark);
}

const showNumber = (value, { isPercent }) => (isPercent ? `${Number((100 * value).toPrecision(14))}%` : String(value));

// As `rounded`, but a value that is small beside its range keeps two digits of its own.
function telling(value, column, digits = 4) {
  const near = rounded(value, column, digits), own = Number(value.toPrecision(2));
  return Math.abs(own - value) < Math.abs(near - value) ? own : near;
}

function showValue(input, value, digits = 4) {
  if (Number.isNaN(value)) return "";
  if (input.levels.length) return input.levels[value];
  if (input.kind === "number") return showNumber(rounded(value, input, digits), input);
  const wall = new Date(1000 * Math.round(value + zoneOffset(input.zone, value))).toISOString();
  const clock = wall.slice(11, 19).replace(/:00$/, "");
  if (input.kind === "time") return clock;
  if (input.zone === "several") return `${wall.slice(0, 10)} ${clock}Z`;
  return clock === "00:00" ? wall.slice(0, 10) : `${wall.slice(0, 10)} ${clock}`;
}

function showOutput(o, value, round = telling) {
  if (!Number.isFinite(value)) return "–";
  if (model.label !== null) return round === telling && value > 0 && value < 5e-4 ? "< 0.1%" : `${(100 * value).toFixed(1)}%`;
  const output = outputs[o], near = round(value, output), places = 3 - Math.floor(Math.log10(output.high - output.low));
  const isEven = !output.log && !output.isPercent && places >= 0 && places <= 8 && near === rounded(value, output);
  return isEven ? near.toFixed(places) : showNumber(near, output);
}

const likeliest = (point) => point.predicted.indexOf(Math.max(...point.predicted));

function listed(texts) {
  return texts.slice(0, 3).join("; ") + (texts.length > 3 ? `; and ${texts.length - 3} more` : "");
}

// What to know about a point, and how much it matters: "good", "fair" or "bad".
function standing(point) {
  const names = (places, words) => listed(places.map((index) => `${inputs[index].name} ${words(inputs[index])}`));
  if (point.faults.length) {
    const why = (input) => (input.log ? "must be a reading above 0" : "is a marker for no reading");
    return ["bad", `No prediction: ${names(point.faults, why)}.`];
  }
  const lacking = point.missing.filter((index) => !Number.isNaN(inputs[index].typical));
  const filled = lacking.length ? ` ${names(lacking, () => "is missing and filled in")}.` : "";
  if (point.outside.length) {
    const range = (input) => `was only ${showValue(input, input.low)} to ${showValue(input, input.high)}`;
    return ["bad", `Outside the data, so this is a guess: ${names(point.outside, range)}.${filled}`];
  }
  if (point.isOutside) return ["bad", `Outside the data, so this is a guess: no row had such a combination.${filled}`];
  if (point.isRemote) return ["fair", `At the edge of the data: few rows were like this.${filled}`];
  return filled ? ["fair", filled.trim()] : ["good", "Within the data."];
}
