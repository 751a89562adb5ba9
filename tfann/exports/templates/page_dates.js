// Dates and times of day, in the forms that `predict` reads.

const DATE_FORMS = model.dates.forms.map((form) => new RegExp(`^(?:${form})$`));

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

// The year, month and day under each order that people use for such parts.
function datesIn({ year, month = "1", day = "1", first, next, mark, quarter, week }) {
  if (week) {
    const monday = 4 - ((new Date(Date.UTC(year, 0, 4)).getUTCDay() + 6) % 7) + 7 * (week - 1);
    const found = new Date(Date.UTC(year, 0, monday));
    return { day_first: [found.getUTCFullYear(), found.getUTCMonth() + 1, found.getUTCDate()] };
  }
  if (!first) return { day_first: [year, quarter ? 3 * quarter - 2 : (model.dates.months[month] ?? month), day] };
  return {
    day_first: [year, next, first],
    ...(mark !== "." && { month_first: [year, first, next] }),
    ...(year.length === 2 && first.length === 2 && { year_first: [first, next, year] }),
  };
}

function midnightOf([digits, month, day]) {
  const short = String(digits).length === 2 && (digits <= model.dates.lastShortYear ? 2000 : 1900);
  const found = new Date(Date.UTC(Number(digits) + short, month - 1, day));
  return found.getUTCDate() === Number(day) && found.getUTCMonth() === month - 1 ? found / 1000 : NaN;
}

function readMoment(text, { zone, convention }) {
  const matches = DATE_FORMS.map((form) => form.exec(text.toLowerCase())?.groups);
  const parts = matches.find((own) => own && Object.values(datesIn(own)).some((date) => !Number.isNaN(midnightOf(date))));
  if (!parts) throw new Unreadable("is not a date such as 2024-01-31");
  const orders = datesIn(parts), trained = orders[convention] ? [orders[convention]] : Object.values(orders);
  const days = new Set(trained.map(midnightOf).filter((own) => !Number.isNaN(own)));
  if (days.size !== 1) throw new Unreadable("may have the day or the month first; write it as 2024-01-31");
  const { hour, minute, second = "00", half = "", utc, sign, zone_h: hours, zone_m: minutes = "00" } = parts;
  const wall = [...days][0] + (hour ? readClock(`${hour}:${minute}:${second.replace(",", ".")}${half}`) : 0);
  const named = sign ? `${sign}${hours}:${minutes}` : utc && "UTC";
  if (!named && zone === "several") throw new Unreadable("needs its zone, as in 2024-01-31 12:00+01:00");
  if (named && zone === null && zoneOffset(named, wall)) throw new Unreadable("has a zone; leave it out");
  return wall - zoneOffset(named ?? zone, wall - zoneOffset(named ?? zone, wall));
}
