import { byId } from "../dom.js";

const NEAR_END_PX = 48;

const scroller = byId("scroller");
const latest = byId("latest");
let following = true;
let lastTop = 0;

function distanceToEnd() {
  return scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
}

/** Keeps the end of the thread in view, until the reader scrolls up. */
export function followEnd() {
  following = true;
  latest.hidden = true;
  scroller.scrollTop = scroller.scrollHeight;
}

/** Leaves the view where it is while the thread grows. */
export function stayPut() {
  following = false;
}

scroller.addEventListener("scroll", () => {
  if (distanceToEnd() < NEAR_END_PX) following = true;
  else if (scroller.scrollTop < lastTop) following = false;
  lastTop = scroller.scrollTop;
  latest.hidden = following;
});
// Opening a step is reading, and must not be scrolled away.
scroller.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.closest("summary")) stayPut();
});
latest.addEventListener("click", followEnd);

const growth = new ResizeObserver(() => {
  if (following && byId("welcome").hidden) followEnd();
  else latest.hidden = following || distanceToEnd() < NEAR_END_PX;
});
growth.observe(byId("thread"));
growth.observe(scroller);
