// Reports of a project's regression set on the live catalog.

import { get, post } from "./api.js";
import { card, count, field, form, go, h, heading, href, table, when } from "./dom.js";

const METRICS = ["Recall@5", "Hit@1"];

export async function evals({ id }) {
  const [{ evals }, report] = await Promise.all([get(["evals"]), id && get(["evals", id, "html"])]);
  const run = async (fields) => go("evals", { id: (await post(["evals"], fields)).id });
  const row = (it) => [h("a", { href: href("evals", { id: it.id }) }, when(it.at)), it.project, it.by, count(it.cases), ...METRICS.map((name) => it.metrics[name.toLowerCase()]?.toFixed(1))];
  return [
    heading("Evals", "Run a project's stored regression set on the catalog as it is now."),
    card(null,
      form(".row", run, field("Project", { name: "project" }), h("button.primary", "Run")),
      table(["Report", "Project", "By", "Cases", ...METRICS], evals.map(row), "No report yet.")),
    report && h("iframe", { title: "Evaluation report", sandbox: "", srcdoc: report }),
  ];
}
