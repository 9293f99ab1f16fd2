// Loaded before the first paint, so that a chosen theme does not flash.
import { device } from "./storage.js";

const root = document.documentElement;
root.dataset.theme = device.get("theme") ?? "system";

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const shown = root.dataset.theme === "system" ? system : root.dataset.theme;
  const next = shown === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "system" : next;
  device.set("theme", root.dataset.theme);
}
