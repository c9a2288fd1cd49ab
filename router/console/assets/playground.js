// Trying a request: what was picked and why, how the budget went, and correcting it.

import { post } from "./api.js";
import { badge, button, card, choice, code, count, field, fill, form, h, heading, meter, notify, skillLink, table } from "./dom.js";

/** The last request, kept while the user looks at other pages. */
let asked = { budget_tokens: 3000, max_skills: 8 };

const colour = (place) => `background: oklch(0.66 0.14 ${262 + place * 67})`;

export function playground() {
  const results = h("div.stack", { "aria-live": "polite" });
  const route = async (fields) => {
    asked = fields;
    const { earlier, text, budget_tokens, max_skills, ...scope } = fields;
    const messages = [...(earlier?.split("\n") ?? []), text].map((content) => ({ role: "user", content }));
    const answer = await post(["route"], { messages, budget_tokens: +budget_tokens, max_skills: +max_skills, explain: true, ...scope });
    const teach = async (labels) => {
      await post(["feedback"], { messages, project: scope.project, route_id: answer.route_id, used: [], wrong: [], ...labels });
      await route(fields);
      notify("Learned. This is the route now.");
      request.focus();
    };
    fill(results, picks(answer, teach), leftOut(answer, teach));
  };
  // While Chinese is being composed, Enter belongs to the input method.
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  };
  const request = h("textarea", { name: "text", "aria-label": "Request", rows: 2, required: true, autofocus: true, onkeydown }, asked.text);
  const limit = (label, name) => field(label, { name, type: "number", min: 0, required: true, value: asked[name] });
  const fields = [
    h("label", "Request", request),
    h("details", { open: "earlier" in asked }, h("summary", "Earlier messages"), h("label", "One a line", h("textarea", { name: "earlier", rows: 3 }, asked.earlier))),
    h("div.row",
      limit("Token budget", "budget_tokens"),
      limit("Most skills", "max_skills"),
      field("Project", { name: "project", size: 10, value: asked.project }),
      field("Flow", { name: "flow", size: 10, value: asked.flow }),
      choice("Format", "format", ["openai", "openai_responses", "anthropic", "gemini", "mcp"], asked.format),
      h("span.grow"),
      h("button.primary", "Route")),
  ];
  return [heading("Playground", "See what a request gets and why, and correct it."), form(".card", route, fields), results];
}

const label = (teach, text, key, name) => button(text, () => teach({ [key]: [name] }), ".small", `${name}: ${text}`);

function picks({ skills, tools, tokens, budget_tokens, explain }, teach) {
  if (!skills.length) return card("No skill is sent", h("p.soft", `Confidence that any skill fits: ${explain.confidence.toFixed(2)}.`));
  const share = (skill, place) => h("span", { style: `width: ${(100 * skill.tokens) / budget_tokens}%; ${colour(place)}` });
  const pick = (skill, place) =>
    h("div.pick",
      h("div.row",
        h("strong", h("span.swatch", { style: colour(place) }), skillLink(skill.name)),
        badge(skill.reason),
        skill.form !== "full" && badge(skill.form, "warn"),
        h("span.grow"),
        h("span", meter(skill.score), skill.score.toFixed(2)),
        h("span.soft", `${count(skill.tokens)} tokens`),
        label(teach, "Right", "used", skill.name),
        label(teach, "Wrong", "wrong", skill.name)),
      signals(skill.signals ?? {}));
  return card(null,
    h("div.row", h("h2.grow", "Sent to the model"), h("span.soft", `${count(tokens)} of ${count(budget_tokens)} tokens`)),
    h("div.budget", { "aria-hidden": true }, skills.map(share)),
    skills.map(pick),
    h("details", h("summary", "The tools, as sent"), code(tools)));
}

/** The strongest signals, for and against. */
function signals(shares) {
  const strongest = Object.entries(shares).sort(([, a], [, b]) => Math.abs(b) - Math.abs(a)).slice(0, 4).filter(([, share]) => share);
  const bar = ([name, share]) =>
    h("span.soft", meter(Math.abs(share / strongest[0][1]), share > 0 ? "good" : "bad"), `${name.replaceAll("_", " ")} ${share.toFixed(2)}`);
  return h("div.signals", strongest.map(bar));
}

function leftOut({ omitted, explain }, teach) {
  const row = (skill) => [skillLink(skill.name), skill.score.toFixed(2), h("span.soft", skill.why), label(teach, "Right", "used", skill.name)];
  return card("Left out",
    table(["Skill", "Score", "Why", "Correct it"], [...omitted, ...explain.near_misses].map(row)),
    form(".row", ({ name }) => teach({ used: [name] }),
      field("Another skill was right", { name: "name", required: true }),
      h("button", "Teach"),
      h("span.grow"),
      button("Nothing fits this", () => teach({}))));
}
