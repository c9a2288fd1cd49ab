// Signing in, and showing the page that the address names.

import { get, session } from "./api.js";
import { approvals } from "./approvals.js";
import { catalog } from "./catalog.js";
import { button, card, field, fill, form, h, href, refresh } from "./dom.js";
import { evals } from "./evals.js";
import { overlaps } from "./overlaps.js";
import { playground } from "./playground.js";
import { skill } from "./skill.js";
import { usage } from "./usage.js";

const ROLES = ["agent", "publisher", "admin"];

const PAGES = {
  playground: { title: "Playground", render: playground, role: "agent" },
  catalog: { title: "Catalog", render: catalog, role: "agent" },
  skill: { under: "catalog", render: skill },
  overlaps: { title: "Overlaps", render: overlaps, role: "publisher" },
  approvals: { title: "Approvals", render: approvals, role: "admin" },
  usage: { title: "Usage", render: usage, role: "publisher" },
  evals: { title: "Evals", render: evals, role: "publisher" },
};

const [nav, who, main] = ["nav", "#who", "main"].map((selector) => document.querySelector(selector));

function signIn() {
  const enter = async ({ token }) => {
    session.token = token.trim();
    session.caller = await get(["whoami"]);
    refresh();
  };
  const token = field("Token", { name: "token", type: "password", required: true, autocomplete: "off", autofocus: true });
  const hint = h("p.soft", "The admin token is in admin.token in the data folder, unless SKILLROUTE_ADMIN_TOKEN sets it.");
  return h("div.narrow", card(null, h("h1", "Sign in"), form(".stack", enter, token, h("button.primary", "Sign in")), hint));
}

function signOut() {
  session.token = null;
  location.reload();
}

function showHeader(current) {
  const { caller } = session;
  const open = Object.entries(PAGES).filter(([, page]) => page.title && ROLES.indexOf(page.role) <= ROLES.indexOf(caller?.role));
  fill(nav, open.map(([name, page]) => h("a", { href: href(name), "aria-current": name === current && "page" }, page.title)));
  fill(who, caller && [h("span.soft", `${caller.name} · ${caller.role}`), button("Sign out", signOut, ".small")]);
}

let latest;

async function show() {
  const turn = (latest = Symbol());
  const [, asked, query] = location.hash.match(/^#?(\w*)\??(.*)/);
  const name = Object.hasOwn(PAGES, asked) ? asked : "playground";
  let content;
  try {
    if (session.token) session.caller ??= await get(["whoami"]);
    content = session.caller ? await PAGES[name].render(Object.fromEntries(new URLSearchParams(query))) : signIn();
  } catch (error) {
    if (error.code === "unauthenticated") session.token = session.caller = null;
    content = session.token ? card(null, h("p.bad", { role: "alert" }, error.message)) : signIn();
  }
  if (turn !== latest) return;
  showHeader(PAGES[name].under ?? name);
  fill(main, content);
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · skillroute`;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
