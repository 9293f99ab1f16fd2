// What Linux knows about a process.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

// /proc counts in USER_HZ, which is 100 on every architecture that Node runs on.
const TICK_MS = 10;

const total = (fields) => fields.reduce((sum, field) => sum + Number(field), 0);

/** The fields of /proc/PID/stat from the third on; none if the process has just gone. */
function stat(pid) {
  try {
    const line = readFileSync(`/proc/${pid}/stat`, "utf8");
    return line.slice(line.lastIndexOf(")") + 2).split(" ");
  } catch {
    return [];
  }
}

/** User and system time of all the threads of these processes. */
export const cpuMs = (...pids) => total(pids.flatMap((pid) => stat(pid).slice(11, 13))) * TICK_MS;

/** The same for a process and its children, living or not. */
export function familyCpuMs(pid) {
  const children = readdirSync("/proc").filter((entry) => /^\d+$/.test(entry) && Number(stat(entry)[1]) === pid);
  return total(stat(pid).slice(11, 15)) * TICK_MS + cpuMs(...children);
}

export function machineCpuMs() {
  const [, user, nice, system, , , irq, softirq] = readFileSync("/proc/stat", "utf8").split(/\s+/, 8);
  return total([user, nice, system, irq, softirq]) * TICK_MS;
}

const statusMiB = (pid, field) =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

export const residentMiB = (pid) => statusMiB(pid, "VmRSS");
/** Without the pages of program files, which processes share and the kernel can drop. */
export const privateMiB = (pid) => statusMiB(pid, "RssAnon");
export const peakMiB = (pid) => statusMiB(pid, "VmHWM");

export const openFileLimit = (pid) =>
  Number(/Max open files\s+(\d+)/.exec(readFileSync(`/proc/${pid}/limits`, "utf8"))[1]);

/** How many connections this machine can have to one address. */
export function localPorts() {
  const [first, last] = readFileSync("/proc/sys/net/ipv4/ip_local_port_range", "utf8").split(/\s+/);
  return last - first + 1;
}

export function sockets(pid) {
  const isSocket = (fd) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`).startsWith("socket:");
    } catch {
      return false;
    }
  };
  return readdirSync(`/proc/${pid}/fd`).filter(isSocket).length;
}
