// Statistics and Markdown tables.

export function percentile(values, percent) {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.max(0, Math.ceil((sorted.length * percent) / 100) - 1)];
}

export const median = (values) => percentile(values, 50);

const ofEachField = (summarise) => (runs) =>
  Object.fromEntries(Object.keys(runs[0]).map((field) => [field, summarise(runs.map((run) => run[field]))]));

export const medians = ofEachField(median);
export const highest = ofEachField((values) => Math.max(...values));

export function format(value) {
  if (typeof value !== "number") return value ?? "";
  return value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 2 : value < 100 ? 1 : 0 });
}

/** One figure against another, as "2.5 times" or "1/40". */
export function ratio(figure, base) {
  const times = figure / base;
  if (!(times > 0 && Number.isFinite(times))) return "";
  return times < 0.5 ? `1/${format(1 / times)}` : `${format(times)} times`;
}

/** Adds a column that sets the CPU per turn of each later record against that of the first. */
export function againstFirst(column, [first, ...later]) {
  const cost = (record) => record["CPU ms/turn"];
  return [first, ...later.map((record) => ({ ...record, [column]: ratio(cost(record), cost(first)) }))];
}

export function table(records) {
  const columns = [...new Set(records.flatMap(Object.keys))];
  const lines = [columns, ...records.map((record) => columns.map((column) => format(record[column])))];
  const widths = columns.map((_, at) => Math.max(...lines.map((line) => line[at].length)));
  lines.splice(
    1,
    0,
    widths.map((width) => "-".repeat(width)),
  );
  return lines.map((line) => `| ${line.map((cell, at) => cell.padEnd(widths[at])).join(" | ")} |`).join("\n");
}
