// Building the page. Text only ever becomes text nodes, so nothing that a skill or a user wrote is read as markup.

const SVG = new Set(["svg", "g", "line", "rect", "text", "title"]);

/** An element. `tag` may carry classes, as in "p.soft". Children may be nested lists; null and false are left out. */
export function h(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = SVG.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

let noticeTimer;

export function notify(text, tone = "good") {
  const notice = fill(document.getElementById("notice"), text);
  notice.className = tone;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => fill(notice), tone === "bad" ? 15000 : 5000);
}

/** Runs `act` once at a time and shows its failure. The control keeps the keyboard's focus meanwhile. */
async function attempt(control, act) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  try {
    await act();
  } catch (error) {
    notify(error.message, "bad");
  } finally {
    control.ariaDisabled = null;
  }
}

export function button(label, act, kind = "", description = null) {
  const control = h(`button${kind}`, { type: "button", "aria-label": description, onclick: () => attempt(control, act) }, label);
  return control;
}

/** A form whose fields reach `act` by name, less the empty ones. */
export function form(kind, act, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    const fields = Object.fromEntries([...new FormData(element)].filter(([, value]) => value !== ""));
    attempt(element.querySelector("button:not([type])"), () => act(fields));
  };
  const element = h(`form${kind}`, { onsubmit }, children);
  return element;
}

export const field = (label, attributes, kind = "") => h(`label${kind}`, label, h("input", attributes));

export function choice(label, name, options, chosen) {
  const option = (value) => h("option", { value, selected: value === chosen }, value || "any");
  return h("label", label, h("select", { name, "aria-label": label }, options.map(option)));
}

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const heading = (title, about) => h("div", h("h1", title), h("p.soft", about));

export function table(header, rows, empty = "Nothing here.") {
  if (!rows.length) return h("p.soft", empty);
  const head = h("thead", h("tr", header.map((name) => h("th", { scope: "col" }, name))));
  return h("div.scroll", h("table", head, h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell ?? "–")))))));
}

const TONES = { published: "good", testing: "accent", canary: "accent", delisted: "warn", retired: "bad" };

export const badge = (text, tone = TONES[text] ?? "soft") => h(`span.badge.${tone}`, text.replaceAll("_", " "));

/** A bar that is `share` full, from 0 to 1. */
export const meter = (share, tone = "accent") =>
  h(`span.meter.${tone}`, { "aria-hidden": true }, h("span", { style: `width: ${Math.min(1, share) * 100}%` }));

export const href = (page, query = {}) => `#${page}?${new URLSearchParams(query)}`;
export const go = (page, query) => location.assign(href(page, query));
export const refresh = () => dispatchEvent(new Event("hashchange"));
export const skillLink = (name) => h("a", { href: href("skill", { name }) }, name);

export const count = (number) => number?.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });
export const percent = (share) => (share == null ? null : `${(share * 100).toFixed(1)}%`);
export const when = (time) => time && new Date(time).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
export const code = (value) => h("pre", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));
