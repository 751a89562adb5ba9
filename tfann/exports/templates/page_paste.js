// Rows that were copied from a spreadsheet.

const SHOWN_ROWS = 200, HEADER_LINES = 10;
const loose = (name) => name.normalize("NFKC").toLowerCase().replace(/[\s_]/g, "");
let pasting = null;

function splitRows(text, separator) {
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\\n]*))(${separator}|\\n|$)`, "y");
  const rows = [[]];
  while (true) {
    const [, quoted, plain, end] = cell.exec(text);
    rows.at(-1).push(quoted?.replaceAll('""', '"') ?? plain);
    if (!end) return rows;
    if (end === "\n") rows.push([]);
  }
}

// Each input's column, by the names in a row; -1 where it has none.
function columnsNamed(row) {
  const names = row.map(tidy), known = new Set(inputs.map((input) => input.name));
  return inputs.map(({ name }) => {
    const test = names.includes(name) ? (own) => own === name : (own) => !known.has(own) && loose(own) === loose(name);
    if (names.filter(test).length > 1) throw new Unreadable(`Two columns are named “${name}”. Keep one.`);
    return names.findIndex(test);
  });
}

// The line that names the most inputs, if one of the first does.
function headerLine(rows) {
  const counts = rows.slice(0, HEADER_LINES).map((row) => {
    const isName = (column, index) => column >= 0 && !inputs[index].levels.includes(tidy(row[column]));
    return columnsNamed(row).filter(isName).length;
  });
  return Math.max(...counts) ? counts.indexOf(Math.max(...counts)) : -1;
}

const firstOf = (rows) => rows.find((row) => row.some(tidy)) ?? rows[0];

function readTable(text) {
  const lines = text.replace(/\r\n?/g, "\n").replace(/\n+$/, "");
  const separator = ["\t", ...(inputs.length > 1 ? [";", ","] : [])].find((mark) => lines.includes(mark)) ?? "\t";
  const all = splitRows(lines, separator), header = headerLine(all), rows = all.slice(header + 1);
  const columns = header < 0 ? [...inputs.keys()] : columnsNamed(all[header]), width = (all[header] ?? firstOf(rows)).length;
  const lacking = inputs.filter((_, index) => columns[index] < 0).map((input) => `“${input.name}”`);
  if (lacking.length) throw new Unreadable(`The row of names has no column ${listed(lacking)}. Add it, or correct the name.`);
  const numeric = columns.filter((_, index) => inputs[index].kind === "number");
  const mark = decimalMark(rows.flatMap((row) => numeric.map((column) => tidy(row[column] ?? ""))));
  const table = { rows, columns, width, mark, header, isNamed: header >= 0 };
  if (table.isNamed) return table;
  if (width !== inputs.length) throw new Unreadable(`There are ${width} columns and ${inputs.length} inputs. Copy the row of names too.`);
  try {
    readRow(firstOf(rows), table); // or else it may be names, in another order
  } catch (error) {
    if (error instanceof Unreadable) error.message = `The first row is neither the inputs' names nor their values. ${error.message}`;
    throw error;
  }
  return table;
}

function readRow(cells, { columns, width, mark }) {
  if (!cells.some(tidy)) throw new Unreadable("The row is empty.");
  if (cells.length !== width) throw new Unreadable(`It has ${cells.length} cells, and the table has ${width}.`);
  return columns.map((column, index) => {
    try {
      return readCell(index, cells[column], mark);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      throw new Unreadable(`${inputs[index].name}: “${cells[column]}” ${error.message}.`);
    }
  });
}

function resultNames() {
  if (model.label !== null) return [model.label, ...outputs.map(({ name }) => `probability ${name}`)];
  return outputs.flatMap(({ name }) => (model.intervals.length ? [name, `${name} low`, `${name} high`] : [name]));
}

function result(cells, table) {
  try {
    const point = assess(readRow(cells, table)), [style, note] = standing(point);
    const numbers = outputs.flatMap((output, o) =>
      [point.predicted[o], ...(point.intervals[o] ?? [])].map((value) => {
        const text = Number.isFinite(value) ? showNumber(telling(value, output, 6), output) : "";
        return table.mark === "," ? swapMarks(text) : text;
      }));
    const label = model.label === null ? [] : [outputs[likeliest(point)]?.name ?? ""];
    return { values: point.faults.length ? null : point.values, cells: [...label, ...numbers, note], style };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { cells: [...resultNames().map(() => ""), `No prediction. ${error.message}`], style: "bad" };
  }
}

// A spreadsheet must not take a name or a label for a formula.
function forSheet(text) {
  const isRisky = /^\s*[-+=@"]/.test(text) && readings(text).every(Number.isNaN);
  return (isRisky ? "'" : "") + text.replace(/\s/g, " ");
}

function showResults(results, { header, isNamed }) {
  const names = [...resultNames(), "note"];
  const head = ["row", ...names].map((name) => element("th", { scope: "col" }, name));
  const rows = results.slice(0, SHOWN_ROWS).map(({ values: row, cells, style }, n) => {
    const button = element("button", { type: "button", "aria-label": `Show row ${n + 1} above` }, String(n + 1));
    button.disabled = !row;
    button.addEventListener("click", () => {
      showRow(row);
      byId("profiler").scrollIntoView();
    });
    return element("tr", { class: style }, element("td", {}, button), ...cells.map((cell) => element("td", {}, cell)));
  });
  byId("results").replaceChildren(element("tr", {}, ...head), ...rows);
  const above = isNamed ? [...Array(header).fill([]), names] : []; // so that each line is beside its own
  byId("copied").textContent = "";
  byId("copy").value = [...above, ...results.map((own) => own.cells)].map((row) => row.map(forSheet).join("\t")).join("\n");
  const failed = results.filter((own) => !own.values).length;
  const parts = [`${results.length} ${results.length === 1 ? "row" : "rows"}`];
  if (!isNamed) parts.push(`with no names, the columns are taken as ${inputs.map((input) => input.name).join(", ")}, and the copy has no names either`);
  if (failed) parts.push(`${failed} with no prediction`);
  if (results.length > SHOWN_ROWS) parts.push(`the table shows the first ${SHOWN_ROWS}, and the box below has all`);
  byId("pasted").textContent = `${parts.join("; ")}.`;
  byId("found").hidden = false;
}

function predictPasted(table, results) {
  for (const since = performance.now(); results.length < table.rows.length; ) {
    if (performance.now() - since > FIRST_TURN) {
      byId("pasted").textContent = `${results.length} of ${table.rows.length} rows…`;
      pasting = setTimeout(() => predictPasted(table, results));
      return;
    }
    results.push(result(table.rows[results.length], table));
  }
  showResults(results, table);
}

byId("paste").placeholder = inputs.map((input) => input.name).join("\t");
byId("paste").addEventListener("input", () => {
  clearTimeout(pasting);
  byId("found").hidden = true;
  byId("pasted").textContent = "";
  try {
    if (byId("paste").value.trim()) predictPasted(readTable(byId("paste").value), []);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    byId("pasted").textContent = error.message;
  }
});
byId("copy").addEventListener("focus", () => byId("copy").select());
byId("copier").addEventListener("click", () => {
  byId("copy").select();
  byId("copied").textContent = document.execCommand("copy") ? "Copied." : "It is selected: copy it with the keyboard.";
  byId("copier").focus();
});
