// The catalog, a page at a time.

import { get } from "./api.js";
import { badge, card, choice, field, form, go, h, heading, href, skillLink, table } from "./dom.js";

export const STATES = ["draft", "testing", "published", "delisted", "retired"];

/** A skill's state, and what is on its way. */
export function standing({ state, candidate, awaiting_approval }) {
  const share = candidate?.percent ? ` ${candidate.percent}%` : "";
  return [
    badge(state),
    " ",
    awaiting_approval ? badge(`${awaiting_approval} awaits approval`, "warn") : candidate && badge(`${candidate.version} ${candidate.stage}${share}`, "accent"),
  ];
}

export async function catalog(query) {
  const { skills, next } = await get(["skills"], query);
  const row = (skill) => [
    [skillLink(skill.name), skill.title && h("p.soft", skill.title)],
    skill.version,
    standing(skill),
    skill.team ?? h("span.soft", skill.source),
    h("span.clamp", skill.description),
  ];
  return [
    heading("Catalog", "Every skill that your token may see."),
    card(null,
      form(".row", (fields) => go("catalog", fields),
        field("Search", { name: "search", type: "search", value: query.search, autofocus: true }, ".grow"),
        field("Tag", { name: "tag", size: 10, value: query.tag }),
        field("Team", { name: "team", size: 10, value: query.team }),
        choice("State", "state", ["", ...STATES], query.state),
        h("button.primary", "Filter")),
      table(["Skill", "Version", "State", "Owner", "Description"], skills.map(row), "No skill matches."),
      next && h("a", { href: href("catalog", { ...query, after: next }) }, "Next page")),
  ];
}
