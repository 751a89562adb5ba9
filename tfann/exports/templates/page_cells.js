// Values as text, both ways. What could be read in two ways is refused.

class Unreadable extends Error {}

const DAY = 86400;
const NO_VALUE = /^(|na|n\/a|nan|null|none|\?|-|\.|\*+|#[a-z0-9/]+[!?]?)$/i;
const POINTED = /^[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d*)?(e[-+]?\d+)?$/i;
const MOMENT = /^(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?))? ?(Z|UTC|[-+]\d\d:?\d\d)?$/i;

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

function readClock(text, mostHours = 24) {
  const parts = /^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?$/i.exec(text);
  if (!parts || parts[1] > (parts[4] ? 12 : mostHours)) throw new Unreadable("is not a time such as 18:30");
  const hours = parts[4] ? (parts[1] % 12) + (/p/i.test(parts[4]) ? 12 : 0) : Number(parts[1]);
  return 3600 * hours + 60 * parts[2] + Number(parts[3] ?? 0);
}

const clocks = {};

// How far a zone's clocks are ahead of UTC at a moment, in seconds.
function zoneOffset(zone, moment) {
  const fixed = /^([-+])(\d\d):?(\d\d)$/.exec(zone);
  if (fixed) return Number(fixed[1] + "1") * (3600 * fixed[2] + 60 * fixed[3]);
  if (zone === null || /^(Z|UTC|several)$/i.test(zone)) return 0;
  const whole = Math.round(moment);
  clocks[zone] ??= new Intl.DateTimeFormat("sv", { timeZone: zone, dateStyle: "short", timeStyle: "medium" });
  const wall = clocks[zone].format(1000 * whole); // Sweden writes dates as ISO does
  return Date.parse(wall.replace(" ", "T") + "Z") / 1000 - whole;
}

function readMoment(text, { zone }) {
  const [, year, month, day, clock, named] = MOMENT.exec(text) ?? [];
  const midnight = new Date(`${year}-${month}-${day}T00:00Z`);
  if (midnight.getUTCDate() !== Number(day)) throw new Unreadable("is not a date such as 2024-01-31");
  const wall = midnight / 1000 + (clock ? readClock(clock) : 0);
  if (!named && zone === "several") throw new Unreadable("needs its zone, as in 2024-01-31 12:00+01:00");
  if (named && zone === null && zoneOffset(named, wall)) throw new Unreadable("has a zone; leave it out");
  return wall - zoneOffset(named ?? zone, wall - zoneOffset(named ?? zone, wall));
}

const spellings = inputs.map((input) => input.spellings?.map((pairs) => new Map(pairs)));

function readCell(index, cell, mark = null) {
  const input = inputs[index], text = tidy(cell);
  if (input.levels.length) {
    const [exact, lower] = spellings[index];
    const code = exact.has(text) ? exact.get(text) : lower.get(text.toLowerCase());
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

// To some digits of a column's range or, in logarithm, of the value itself.
function rounded(value, { low, high, log }, digits = 4) {
  const size = log ? Math.abs(value) : high - low || Math.abs(value);
  if (!size || !Number.isFinite(value)) return value;
  const unit = 10 ** Math.min(Math.floor(Math.log10(size)) + 1 - digits, log ? Infinity : 0);
  return Number((Math.round(value / unit) * unit).toPrecision(15));
}

function showValue(input, value, digits = 4) {
  if (Number.isNaN(value)) return "";
  if (input.levels.length) return input.levels[value];
  if (input.kind === "number") return String(rounded(value, input, digits));
  const wall = new Date(1000 * Math.round(value + zoneOffset(input.zone, value))).toISOString();
  const clock = wall.slice(11, 19).replace(/:00$/, "");
  if (input.kind === "time") return clock;
  if (input.zone === "several") return `${wall.slice(0, 10)} ${clock}Z`;
  return clock === "00:00" ? wall.slice(0, 10) : `${wall.slice(0, 10)} ${clock}`;
}

function showOutput(o, value) {
  if (!Number.isFinite(value)) return "–";
  if (model.label !== null) return `${(100 * value).toFixed(1)}%`;
  const { low, high, log } = outputs[o], places = 3 - Math.floor(Math.log10(high - low));
  return log || !(places >= 0 && places <= 8) ? String(rounded(value, outputs[o])) : rounded(value, outputs[o]).toFixed(places);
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
  const filled = point.missing.length ? ` ${names(point.missing, () => "is missing and filled in")}.` : "";
  if (point.outside.length) {
    const range = (input) => `was only ${showValue(input, input.low)} to ${showValue(input, input.high)}`;
    return ["bad", `Outside the data, so this is a guess: ${names(point.outside, range)}.${filled}`];
  }
  if (point.isOutside) return ["bad", `Outside the data, so this is a guess: no row had such a combination.${filled}`];
  if (point.isRemote) return ["fair", `At the edge of the data: few rows were like this.${filled}`];
  return filled ? ["fair", filled.trim()] : ["good", "Within the data."];
}
