// A bar chart of daily figures.

import { card, count, h } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [520, 170, 46, 8, 148];

/** `series` is a list of {name, tone, value(day)}. Later ones are drawn over earlier ones, so each must be the smaller. */
export function chart(title, days, series) {
  const highest = Math.max(2, ...series.flatMap(({ value }) => days.map((day) => value(day) ?? 0)));
  const unit = 2 * 10 ** Math.floor(Math.log10(highest / 2));
  const top = Math.ceil(highest / unit) * unit;
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const step = (WIDTH - LEFT) / days.length;
  const reading = (day) => `${day.day}: ${series.map(({ name, value }) => `${name} ${count(value(day)) ?? "none"}`).join(", ")}`;

  const rule = (value) => [
    h("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    h("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString("en", { notation: "compact" })),
  ];
  const column = (day, place) => {
    const x = LEFT + step * place;
    const bar = ({ tone, value }) =>
      h(`rect.${tone}`, { x: x + step * 0.15, width: step * 0.7, y: y(value(day) ?? 0), height: BOTTOM - y(value(day) ?? 0), rx: 2, fill: "currentColor" });
    const dated = (days.length - place) % Math.ceil(days.length / 7) === Math.floor(days.length / 14);
    return h("g", h("title", reading(day)), series.map(bar), dated && h("text", { x: x + step / 2, y: HEIGHT - 5, "text-anchor": "middle" }, day.day.slice(5)));
  };
  const key = ({ name, tone }) => h("span.soft", h(`span.swatch.${tone}`, { style: "background: currentColor" }), name);
  return card(null,
    h("div.row", h("h2.grow", title), series.map(key)),
    h("svg.chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title}. ${reading(days.at(-1))}` }, [0, top / 2, top].map(rule), days.map(column)));
}
