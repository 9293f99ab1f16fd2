// Loaded before the first paint, so that a chosen theme does not flash.
import { preferences } from "./storage.js";

const root = document.documentElement;
root.dataset.theme = preferences.get("theme") ?? "system";

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const shown = root.dataset.theme === "system" ? system : root.dataset.theme;
  const next = shown === "dark" ? "light" : "dark";
  root.dataset.theme = next === system ? "system" : next;
  preferences.set("theme", root.dataset.theme);
}
