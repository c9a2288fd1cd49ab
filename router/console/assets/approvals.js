// Reviewing what waits for an admin: what it runs, what it requests, and what changed.

import { get, post } from "./api.js";
import { card, code, form, h, heading, href, notify, refresh, skillLink } from "./dom.js";
import { diff } from "./skill.js";

const KINDS = { scopes: "Scope", filesystem: "Path", env_vars: "Variable" };

export async function approvals(query) {
  const { skills, next } = await get(["skills"], { ...query, awaiting_approval: true, limit: 10 });
  return [
    heading("Approvals", "An approval holds for the digest shown here, and grants only what is ticked."),
    skills.length ? await Promise.all(skills.map(review)) : card(null, h("p.soft", "Nothing is waiting.")),
    next && h("a", { href: href("approvals", { after: next }) }, "Next page"),
  ];
}

/** What would be approved. A local skill has no stored version. */
async function subject({ name, source, awaiting_approval: version }) {
  if (source === "registry") return get(["skills", name, "versions", version]);
  return { skill: (await get(["skills", name])).manifest, files: {} };
}

async function review(summary) {
  const { name, stable, source, awaiting_approval: version } = summary;
  const { skill, digest, files, created_by } = await subject(summary);
  const requests = Object.keys(KINDS).flatMap((kind) => skill.permissions[kind].map((item) => ({ kind, item, text: `${KINDS[kind]} ${item}` })));
  if (skill.permissions.network) requests.push({ kind: "network", text: "Network access" });

  const approve = async (ticked) => {
    const granted = (kind) => requests.filter((request, place) => request.kind === kind && place in ticked).map(({ item }) => item);
    const grants = Object.fromEntries(Object.keys(KINDS).map((kind) => [kind, granted(kind)]));
    await post(["skills", name, "approve"], { version, digest, network: granted("network").length > 0, ...grants });
    notify(`${name} ${version} is approved.`);
    refresh();
  };
  const tick = ({ text }, place) => h("label.check", h("input", { type: "checkbox", name: place, checked: true }), text);
  return card(null,
    h("div.row", h("h2", skillLink(name), ` ${version}`), h("span.soft.grow", created_by ? `from ${created_by}` : source), digest && h("code.soft", digest.slice(0, 12))),
    h("p", skill.description),
    skill.entry && code(JSON.stringify(skill.entry)),
    Object.entries(files).map(([path, text]) => h("details", h("summary", path), code(text))),
    source === "registry" && stable && stable !== version && (await diff(name, stable, version)),
    form(".row", approve,
      requests.length ? requests.map(tick) : h("span.soft", "It requests no access."),
      h("span.grow"),
      h("button.primary", { "aria-label": `Approve ${name}` }, "Approve")));
}
