// The chart of CPU per turn, as SVG.
import { format } from "./report.js";

const LABELS = {
  relay: "Bare relay (floor)",
  concierge: "concierge",
  langchain: "LangChain",
  "pydantic-ai": "Pydantic AI",
};
const [WIDTH, LEFT, LONGEST_BAR, TOP, ROW] = [680, 150, 440, 52, 34];
const TITLE = "Server CPU per first turn, 32 turns at once (shorter is better)";

export function chart(records) {
  const costs = records.map((record) => [record.server, record["CPU ms/turn"]]).sort((a, b) => a[1] - b[1]);
  const bars = costs.map(([server, ms], at) => {
    const length = Math.max(1, Math.round((LONGEST_BAR * ms) / costs.at(-1)[1]));
    const y = TOP + at * ROW;
    const [fill, weight] = server === "concierge" ? ["#0b7a6b", "bold"] : ["#8c96a3", "normal"];
    return `  <g font-weight="${weight}">
    <text x="${LEFT - 10}" y="${y + 16}" text-anchor="end">${LABELS[server]}</text>
    <rect x="${LEFT}" y="${y}" width="${length}" height="22" fill="${fill}"/>
    <text x="${LEFT + length + 8}" y="${y + 16}">${format(ms)} ms</text>
  </g>`;
  });
  const height = TOP + costs.length * ROW + 8;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="sans-serif" font-size="14" fill="#1f2328">
  <title>${TITLE}</title>
  <rect width="100%" height="100%" rx="6" fill="#fff"/>
  <text x="20" y="30" font-size="16" font-weight="bold">${TITLE}</text>
${bars.join("\n")}
</svg>
`;
}
