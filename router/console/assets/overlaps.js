// Groups of skills that resemble each other.

import { get } from "./api.js";
import { badge, card, h, heading, href, meter, skillLink, table } from "./dom.js";

const NEEDS = { nothing: ["boundary stated", "good"], boundary: ["needs a boundary", "warn"], confirmation: ["likely duplicates", "bad"] };
const GROUPS_A_PAGE = 30;
const PAIRS_SHOWN = 12;

export async function overlaps({ start = 0 }) {
  const { groups } = await get(["overlaps"]);
  const end = +start + GROUPS_A_PAGE;
  const row = ({ skills, similarity, needs }) => [...skills.map(skillLink), [meter(similarity), similarity.toFixed(2)], badge(...NEEDS[needs])];
  const group = ({ skills, pairs }) =>
    card(`${skills.length} skills`,
      table(["Skill", "Resembles", "Similarity", "Status"], pairs.slice(0, PAIRS_SHOWN).map(row)),
      pairs.length > PAIRS_SHOWN && h("p.soft", `${pairs.length - PAIRS_SHOWN} more pairs are less alike; \`skillroute skills overlaps\` lists them.`));
  return [
    heading("Overlaps", "A model confuses skills that read alike. Merge them, or say how they differ with distinct_from."),
    groups.length ? groups.slice(+start, end).map(group) : card(null, h("p.soft", "No skills overlap.")),
    end < groups.length && h("a", { href: href("overlaps", { start: end }) }, "Next page"),
  ];
}
