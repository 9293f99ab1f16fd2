// Each row's targets, and whether its records meet them.
import { format } from "./report.js";

const CPU = "CPU ms/turn";

const verdict = (target, measured, met) => ({ target, measured, met: met ? "yes" : "**no**" });
const atMost = (target, limit, value, unit = "times") =>
  verdict(`${target}: at most ${limit} ${unit}`, `${format(value)} ${unit}`, value <= limit);

/** Concierge's figure over another server's; NaN unless both ran. */
function against(records, other, field) {
  const figure = (name) => records.find(({ server }) => server === name)?.[field];
  return figure("concierge") / figure(other);
}

function shareOf(records, other, field, parts) {
  const share = against(records, other, field);
  const target = parts ? `At most 1/${parts} of ${other}` : `Below ${other}`;
  return share ? [verdict(target, `1/${format(1 / share)}`, share <= 1 / (parts ?? 1))] : [];
}

function cpu(records) {
  const floor = against(records, "relay", CPU);
  return [
    ...shareOf(records, "langchain", CPU, 30),
    ...shareOf(records, "pydantic-ai", CPU),
    ...(floor ? [atMost("Against the relay", 3, floor)] : []),
  ];
}

const growth = ([small, large]) => [atMost("CPU per turn", 1.5, large[CPU] / small[CPU])];

function soak(records) {
  const half = records.length / 2;
  const highest = (part, field) => Math.max(...part.map((record) => record[field]));
  const rise = (field) => highest(records.slice(half), field) / highest(records.slice(0, half), field);
  return ["MiB", "tasks", "sockets"].map((field) => atMost(`${field}, second half against first`, 1.2, rise(field)));
}

export const TARGETS = {
  cpu,
  idle: (records) => shareOf(records, "langchain", "idle MiB", 4),
  start: (records) => shareOf(records, "langchain", "start to healthy ms", 20),
  open: ([record]) => [
    atMost("Peak memory", 500, record["peak MiB"], "MiB"),
    atMost("`/health` p99", 100, record["/health p99 ms"], "ms"),
  ],
  session: growth,
  million: growth,
  soak,
  documents: (records) => [
    atMost("A turn with a search, p99", 50, Math.max(...records.map((record) => record["p99 ms"])), "ms"),
    atMost("Read again at a restart", 0, records[1]["files read"], "files"),
  ],
  timers: ([none, many]) => [
    atMost("Idle CPU added", 1, Math.max(0, many["idle CPU ms/s"] - none["idle CPU ms/s"]), "ms/s"),
    atMost("The last reminder starts", 5, Math.max(none["last started s"], many["last started s"]), "s"),
  ],
};
