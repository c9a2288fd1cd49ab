// The daily figures, and what is off in them.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, choice, count, field, form, go, h, heading, href, percent, table } from "./dom.js";

const series = (name, tone, key) => ({ name, tone, value: (day) => day[key] });

export async function usage(asked) {
  const query = { days: "14", ...asked };
  const [{ totals }, report] = await Promise.all([get(["usage"], { ...query, limit: 1 }), get(["report"], query)]);
  const link = (skill) => h("a", { href: href("usage", { ...query, skill }) }, skill);
  const findings = report.skills.flatMap(({ name, findings }) => findings.map((it) => [link(name), badge(it.kind, "warn"), [it.message, h("p.soft", it.cause)]]));
  const row = (it) => [
    link(it.name), count(it.offered), percent(it.use_rate), count(it.calls), percent(it.success_rate), count(it.p50_ms), count(it.p99_ms),
    count(it.false_calls), percent(it.context_share), count(it.days_since_update),
  ];
  return [
    h("div.row",
      h("div.grow", heading("Usage", `${report.from} to ${report.to} in UTC, summed over replicas.`)),
      form(".row", (fields) => go("usage", fields), field("Skill", { name: "skill", value: query.skill }), choice("Days", "days", ["7", "14", "30", "90"], query.days), h("button", "Show"))),
    h("div.columns",
      chart("Routes", totals, [series("all", "accent", "routes"), series("nothing fitted", "soft", "empty_routes")]),
      chart("Offers", totals, [series("offered", "accent", "offered"), series("used", "good", "used")]),
      chart("Calls", totals, [series("all", "accent", "calls"), series("failed", "bad", "failed")]),
      chart("Latency, ms", totals, [series("P99", "warn", "p99_ms"), series("P50", "accent", "p50_ms")])),
    card("Findings", table(["Skill", "Symptom", "What, and the likely cause"], findings, "Nothing is off.")),
    card("By skill", table(["Skill", "Offered", "Then used", "Calls", "Success", "P50 ms", "P99 ms", "False calls", "Context", "Days old"], report.skills.map(row))),
  ];
}
