"use strict";
// The address holds the whole state: the filters and each table's order in its query, and the place in its fragment.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const filters = document.querySelector("nav form");
const menu = document.querySelector("nav .menu");
const tables = all("table.sortable");
const entries = new Map(all("table.sortable tbody").map((body) => [body, all(".entry", body)]));
const aboutRows = new Map(all("tr.about").map((about) => [about.previousElementSibling, about]));

function go(changes, { place, replace = false } = {}) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  if (place !== undefined) address.hash = place;
  history[replace ? "replaceState" : "pushState"](null, "", address);
  render();
}

function render() {
  const state = new URLSearchParams(location.search);
  for (const control of filters.elements) control.value = state.get(control.name) ?? "";
  filter(filters.elements.system.value, filters.elements.status.value);
  for (const table of tables) sort(table, state.get(table.dataset.name) ?? "");
  fitWideCells();
}

function filter(text, status) {
  const words = text.toLowerCase().split(/\s+/);
  for (const item of all("[data-system]")) {
    const name = item.dataset.system.toLowerCase();
    const hasStatus = !status || item.dataset.status.split(" ").includes(status);
    item.hidden = !hasStatus || !words.every((word) => name.includes(word));
  }
  for (const group of all(".filtered, .filtered .scroll, .filtered tbody, .plot")) {
    group.hidden = !group.querySelector("[data-system]:not([hidden])");
  }
  document.getElementById("tasks").hidden = Boolean(text.trim() || status);
  for (const link of all("#contents a")) link.hidden = document.getElementById(link.hash.slice(1)).hidden;
  document.getElementById("no-match").hidden = !tables.length || all(".filtered:not([hidden])").length > 0;
}

// `order` is a column's name, after a minus sign for the reverse of its usual direction.
function sort(table, order) {
  const name = order.replace(/^-/, "");
  const header = all("th[data-column]", table).find((each) => each.dataset.column === name);
  const isAscending = (header?.dataset.first === "ascending") === (name === order);
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  for (const cell of all(".sorted", table)) cell.classList.remove("sorted");
  header?.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
  for (const row of header ? all("thead tr, .entry", table) : []) row.cells[header.cellIndex].classList.add("sorted");
  for (const select of all(`select[data-table="${table.dataset.name}"]`)) {
    select.value = header && name !== "rank" ? name : "";
  }

  // Each body sorts by itself, so reported figures never mix with submitted ones. Empty cells stay last.
  const key = (row) => header && row.cells[header.cellIndex].dataset.value;
  const compare = header && "text" in header.dataset ? (a, b) => a.localeCompare(b) : (a, b) => a - b;
  for (const body of table.tBodies) {
    const filled = entries.get(body).filter((row) => key(row) !== undefined);
    filled.sort((a, b) => compare(key(a), key(b)) * (isAscending ? 1 : -1));
    const rows = [...filled, ...entries.get(body).filter((row) => key(row) === undefined)];
    const current = all(".entry", body);
    if (rows.some((row, place) => row !== current[place])) {
      body.append(...rows.flatMap((row) => [row, aboutRows.get(row)]).filter(Boolean));
    }
  }
}

// Which columns show depends on the width and on the order.
function fitWideCells() {
  for (const table of tables) {
    const shown = all("thead th", table).filter((header) => getComputedStyle(header).display !== "none");
    for (const cell of all("[colspan]", table)) cell.colSpan = shown.length;
  }
}

function openLinkedRow() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches(".entry")) target.querySelector("details").open = true;
}

const sortBy = (table, order) => go({ [table.dataset.name]: order }, { place: table.closest("section").id });

for (const header of all("th[data-column]")) {
  header.addEventListener("click", () => {
    const isUsual = header.getAttribute("aria-sort") === header.dataset.first;
    sortBy(header.closest("table"), (isUsual ? "-" : "") + header.dataset.column);
  });
}
for (const select of all("select[data-table]")) {
  select.addEventListener("change", () => sortBy(select.closest("section").querySelector("table"), select.value));
}

// One search is one step of the history, however many letters it has.
let isTyping = false;
filters.addEventListener("input", ({ target }) => {
  go({ [target.name]: target.value }, { replace: isTyping && target.type === "search" });
  isTyping = target.type === "search";
});
filters.addEventListener("focusout", () => (isTyping = false));
filters.addEventListener("submit", (event) => event.preventDefault());

menu.addEventListener("click", () => (menu.ariaExpanded = menu.ariaExpanded !== "true"));
document.getElementById("contents").addEventListener("click", () => (menu.ariaExpanded = false));

addEventListener("popstate", () => {
  isTyping = false;
  render();
});
addEventListener("hashchange", openLinkedRow);
addEventListener("resize", fitWideCells);
render();
openLinkedRow();
