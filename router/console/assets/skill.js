// One skill: its definition, versions and diffs, its release, and its history.

import { change, get } from "./api.js";
import { STATES, standing } from "./catalog.js";
import { badge, button, card, choice, code, count, field, form, h, href, notify, percent, refresh, table, when } from "./dom.js";

export async function skill({ name, from, to }) {
  const detail = await get(["skills", name]);
  // Only a caller who may change the skill is shown its versions.
  const own = Object.keys(detail.versions).length > 0;
  const about = [detail.title, detail.version, detail.team, detail.sharing, ...detail.tags].filter(Boolean).join(" · ");
  const act = async (verb, body) => {
    if (!(await change(name, verb, body))) return;
    notify(`${name} was changed.`);
    refresh();
  };
  return [
    h("div", h("div.row", h("h1", detail.name), standing(detail)), h("p.soft", about)),
    detail.manifest && definition(detail.manifest),
    own && [await release(detail, act), versions(detail, act), from && (await diff(name, from, to)), await history(name)],
  ];
}

function definition(manifest) {
  const boundaries = Object.entries(manifest.distinct_from).map(([other, text]) => `${other}: ${text}`);
  const lists = { For: manifest.examples, "Not for": manifest.not_for, Versus: boundaries };
  return card(null,
    h("p", manifest.description),
    Object.entries(lists).map(([title, items]) => items.length > 0 && h("p", h("span.soft", `${title}: `), items.join(" · "))),
    h("details", h("summary", "Manifest"), code(manifest)));
}

async function release({ name, state, stable, candidate, awaiting_approval }, act) {
  const running = candidate?.stage === "canary" && !awaiting_approval;
  const enter = ({ state }) => (state !== "retired" || confirm(`Retiring ${name} deletes its code for good.`)) && act("state", { state });
  const share = field("Canary, % of conversations", { name: "percent", type: "number", min: 0.01, max: 100, step: "any", required: true, value: candidate?.percent ?? 5 });
  return card("Release",
    h("p", stable ? `${stable} is stable.` : "No version is stable.", awaiting_approval && [" ", h("a", { href: href("approvals") }, `${awaiting_approval} awaits approval.`)]),
    running && (await sides(name, [stable, candidate.version])),
    h("div.row",
      candidate && !awaiting_approval &&
        form(".row", (fields) => act("canary", { percent: +fields.percent }), share,
          h("button", running ? "Resize canary" : "Start canary"),
          button(`Promote ${candidate.version}`, () => act("promote"), ".primary"),
          running && button("Roll back canary", () => act("rollback"))),
      h("span.grow"),
      form(".row", enter, choice("State", "state", STATES, state), h("button", "Move"))));
}

async function sides(name, serving) {
  const figures = (await get(["usage"], { skill: name })).skills[0]?.versions ?? [];
  const row = (side) => [side.version, count(side.calls), percent(side.success_rate), count(side.p50_ms), count(side.p99_ms), count(side.false_calls)];
  const rows = figures.filter((side) => serving.includes(side.version)).map(row);
  return table(["Last 7 days", "Calls", "Success", "P50 ms", "P99 ms", "False calls"], rows, "Neither side has been used yet.");
}

function versions({ name, versions, stable }, act) {
  const newestFirst = Object.entries(versions).reverse();
  const row = ([version, standing], place) => {
    const from = newestFirst[place + 1]?.[0];
    return [
      [version, " ", version === stable && badge("stable", "good"), !standing.grants && badge("not approved", "warn")],
      when(standing.created_at),
      standing.created_by,
      h("code", standing.digest.slice(0, 12)),
      from && h("a", { href: href("skill", { name, from, to: version }) }, `Diff from ${from}`),
      standing.restorable && version !== stable && button(`Roll back to ${version}`, () => act("rollback", { version }), ".small"),
    ];
  };
  return card("Versions", table(["Version", "Registered", "By", "Digest", "Changes", "Restore"], newestFirst.map(row)));
}

export async function diff(name, from, to) {
  const { changes } = await get(["skills", name, "diff"], { from, to });
  const shown = ({ field, before, after }) => h("div", h("code", field), h("pre.diff", { tabindex: 0 }, changedLines(before, after)));
  return card(`From ${from} to ${to}`, changes.map(shown));
}

/** The lines between the start and the end that both sides share, with a little of those around them. */
function changedLines(...sides) {
  const lines = (value) => (value == null ? [] : (typeof value === "string" ? value : JSON.stringify(value, null, 2)).split("\n"));
  const [before, after] = sides.map(lines);
  const shared = (a, b) => a.concat(null).findIndex((line, at) => line !== b[at]);
  const head = before.splice(0, shared(before, after));
  after.splice(0, head.length);
  const tail = before.splice(before.length - shared(before.toReversed(), after.toReversed()));
  after.length -= tail.length;
  const marked = (tone, sign, part) => part.map((line) => h(`span.${tone}`, `${sign} ${line}`));
  return [marked("soft", " ", head.slice(-3)), marked("bad", "−", before), marked("good", "+", after), marked("soft", " ", tail.slice(0, 3))];
}

async function history(name) {
  const { events } = await get(["audit"], { subject: name, limit: 20 });
  return card("History", table(["When", "Who", "What", "Why"], events.map((event) => [when(event.at), event.who, event.action, event.reason])));
}
