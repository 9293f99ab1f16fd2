import { brand } from "../brand.js";
import { byId, h, redraw } from "../dom.js";
import { t, toggleLanguage } from "../i18n.js";
import { startPage } from "../start.js";
import { Inbox } from "./inbox.js";
import { LedgerSection } from "./ledger.js";
import { TurnsSection } from "./turns/section.js";
import { UsageSection } from "./usage/section.js";

/**
 * One part of the page, at `#<name>`. staff.html holds its `#section-<name>`.
 * @typedef {object} Section
 * @property {"approvals" | "ledger" | "turns" | "usage"} name
 * @property {() => void} open Called each time it comes on show, or its address changes.
 * @property {() => void} draw
 */

const info = await startPage({ isForStaff: true });
/** Those that the viewer may use. @type {Section[]} */
const sections = [
  ...(info.operator || info.approver_roles.length ? [new Inbox()] : []),
  ...(info.operator ? [new LedgerSection(), new TurnsSection(), new UsageSection()] : []),
];

/** @returns {Section | undefined} */
function currentSection() {
  return sections.find(({ name }) => location.hash.split("?")[0] === `#${name}`) ?? sections[0];
}

function draw() {
  const current = currentSection();
  const roles = info.operator ? [t("operator")] : info.approver_roles;
  byId("viewer").textContent = [info.name || info.user, ...roles].filter(Boolean).join(" · ");
  document.title = `${t(current ? `section_${current.name}` : "staffPage")} · ${brand.title}`;
  redraw(byId("sections"), current?.name, () =>
    sections.map(({ name }) => {
      const link = { id: `to-${name}`, href: `#${name}`, "aria-current": name === current?.name && "page" };
      return h("a", link, t(`section_${name}`));
    }),
  );
  for (const section of sections) byId(`section-${section.name}`).hidden = section !== current;
  current?.draw();
}

function openSection() {
  draw();
  currentSection()?.open();
}

byId("language").addEventListener("click", () => {
  toggleLanguage();
  draw();
});
addEventListener("hashchange", openSection);

byId("no-access").hidden = sections.length > 0;
byId("sections").hidden = sections.length < 2;
openSection();
