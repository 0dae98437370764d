"use strict";
// Names come from users' files, so they enter a page only through textContent and attributes.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);

const grouped = (value) => Math.round(value).toLocaleString("en-US");
const percent = (share) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);

function byteSize(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 2 ** 20) return `${(bytes / 1024).toFixed(1)} KiB`;
  return `${(bytes / 2 ** 20).toFixed(2)} MiB`;
}

function add(parent, tag, attributes = {}, text = "") {
  const namespace =
    tag === "svg" ? document.querySelector("svg").namespaceURI : parent.namespaceURI;
  const element = document.createElementNS(namespace, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function drawLegend(id, colours) {
  for (const [name, colour] of Object.entries(colours)) {
    const entry = add(byId(id), "span");
    add(entry, "i", { style: `background: ${colour}` });
    entry.append(name);
  }
}

function tickStep(span) {
  const power = 10 ** Math.floor(Math.log10(Math.max(span / 8, 1)));
  return [1, 2, 5, 10].find((factor) => span / (power * factor) <= 8) * power;
}

// A column is a heading, a function for a row's value, and for numbers a function that shows it;
// "rest" in its place marks the column of names. Returns a function that draws the rows given to it.
function sortableTable(table, columns, sortedBy, onClick) {
  let descending = true;
  const order = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b);
  const classOf = (show) => (show === "rest" ? "text rest" : show ? "" : "text");
  return function draw(items) {
    table.replaceChildren();
    const headings = add(add(table, "thead"), "tr");
    for (const [heading, , show] of columns) {
      const cell = add(headings, "th", { class: classOf(show) }, heading);
      const direction = descending ? "descending" : "ascending";
      if (heading === sortedBy) cell.setAttribute("aria-sort", direction);
      cell.onclick = () => {
        descending = heading === sortedBy ? !descending : typeof show === "function";
        sortedBy = heading;
        draw(items);
      };
    }
    const key = columns.find(([heading]) => heading === sortedBy)?.[1] ?? (() => 0);
    const body = add(table, "tbody");
    const sorted =
      [...items].sort((a, b) => (descending ? -1 : 1) * order(key(a) ?? -1, key(b) ?? -1));
    for (const item of sorted) {
      const row = add(body, "tr");
      if (onClick) row.onclick = () => onClick(item);
      for (const [, valueOf, show] of columns) {
        const value = valueOf(item) ?? "";
        if (typeof show === "function") add(row, "td", {}, value === "" ? "" : show(value));
        else add(row, "td", { class: classOf(show), title: value }, value);
      }
    }
  };
}
