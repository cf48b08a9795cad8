"use strict";
// Only one page of examples is ever in the document, and all of their text enters it as text nodes.
const PAGE_SIZE = 25;
const SHORT_PROMPT = 400;
const DEEPEST_INDENT = 14;
const UNREADABLE = "(unreadable)";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const sliceMenus = [...document.querySelectorAll("select[data-slice]")];
const everyRow = data.index.map((_, row) => row);
let matches = everyRow;
let page = 0;
let cell = null;
let searchable = null;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function outcome(row) {
  const score = data.score[row];
  if (score === null) return "unscored";
  return score >= 100 ? "full" : score <= 0 ? "zero" : "partial";
}

function tree(outline) {
  if (!outline.length) return element("p", "quiet small", "Nothing could be read.");
  const lists = [element("ul", "tree")];
  for (const [level, name, text, mark] of outline) {
    const depth = Math.min(level, DEEPEST_INDENT);
    if (depth === lists.length) lists.push(lists.at(-1).lastChild.appendChild(element("ul")));
    lists.length = depth + 1;
    const node = element("div", `node ${mark}`, text);
    if (name) node.prepend(element("code", "", name));
    if (mark) node.append(" ", element("em", "", mark));
    lists[depth].append(element("li", "", node));
  }
  return lists[0];
}

function titled(title, content) {
  return element("div", "", element("h4", "", title), content);
}

function folded(title, preview, text) {
  const summary = element("summary", "", title, element("span", "preview", `: ${preview.slice(0, 300)}`));
  return element("details", "", summary, element("pre", "", text));
}

function heading(row) {
  const header = element("header", "", element("b", "", `#${data.index[row]}`));
  if (data.score[row] !== null) header.append(element("span", outcome(row), `${data.key} ${data.score[row]}`));
  for (const [name, groups] of Object.entries(data.groups)) header.append(element("span", "", `${name}: ${groups[row]}`));
  if (data.answer && data.answer[row] !== data.output[row]) {
    header.append(element("span", "", `read as: ${data.answer[row] ?? UNREADABLE}`));
  }
  return header;
}

function example(row) {
  const article = element("article", "example", heading(row));
  const output = data.output[row];
  const gold = data.gold[row];
  if (data.outlines) {
    const [predicted, wanted] = data.outlines[row].map(tree);
    article.append(element("div", "pair trees", titled("Predicted", predicted), titled("Gold", wanted)));
    article.append(folded("Output", output, output), folded("Gold", gold, gold));
  } else {
    const written = output ? element("pre", "", output) : element("pre", "quiet", "(empty)");
    article.append(element("div", "pair", titled("Output", written), titled("Gold", element("pre", "", gold))));
  }
  const prompt = data.opening + data.prompt[row];
  const ownPart = data.opening.slice(data.opening.search(/\S*$/)) + data.prompt[row];
  const isOpen = !data.outlines && prompt.length <= SHORT_PROMPT;
  if (prompt) article.appendChild(folded(data.promptTitle, ownPart, prompt)).open = isOpen;
  return article;
}

function show() {
  const start = page * PAGE_SIZE;
  const rows = matches.slice(start, start + PAGE_SIZE);
  byId("list").replaceChildren(...rows.map(example));
  const [first, last, total] = [start + 1, start + rows.length, matches.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = rows.length ? `${first} to ${last} of ${total}` : "No example matches.";
  for (const button of document.querySelectorAll("[data-turn]")) {
    button.disabled = button.dataset.turn < 0 ? page === 0 : start + PAGE_SIZE >= matches.length;
  }
}

function textTest(query) {
  if (/^#\d+$/.test(query)) return (row) => data.index[row] === Number(query.slice(1));
  // The opening that all prompts share is searched once. Its end stays with each, for a match across the seam.
  if (data.opening.toLowerCase().includes(query)) return () => true;
  const seam = data.opening.slice(-100);
  searchable ??= everyRow.map((row) => `${seam}${data.prompt[row]}\n${data.output[row]}\n${data.gold[row]}`.toLowerCase());
  return (row) => searchable[row].includes(query);
}

function filter() {
  const tests = [textTest(byId("search").value.trim().toLowerCase())];
  const wanted = byId("outcome").value;
  if (wanted) tests.push((row) => (wanted === "flawed" ? ["zero", "partial"] : [wanted]).includes(outcome(row)));
  for (const menu of sliceMenus.filter((menu) => menu.value)) {
    tests.push((row) => data.groups[menu.dataset.slice][row] === menu.value);
  }
  if (cell) tests.push((row) => data.gold[row] === cell.gold && (data.answer[row] ?? UNREADABLE) === cell.answer);
  byId("cell").hidden = !cell;
  byId("cell").textContent = cell ? `gold ${cell.gold}, answer ${cell.answer} ✕` : "";
  matches = everyRow.filter((row) => tests.every((test) => test(row)));
  page = 0;
  show();
}

function pick({ slice, group, gold, answer }) {
  byId("search").value = byId("outcome").value = "";
  for (const menu of sliceMenus) menu.value = menu.dataset.slice === slice ? group : "";
  cell = gold === undefined ? null : { gold, answer };
  filter();
  byId("examples").scrollIntoView();
}

document.querySelector(".filters").addEventListener("input", filter);
byId("cell").addEventListener("click", () => {
  cell = null;
  filter();
});
for (const button of document.querySelectorAll(".pick")) button.addEventListener("click", () => pick(button.dataset));
for (const button of document.querySelectorAll("[data-turn]")) {
  button.addEventListener("click", () => {
    page += Number(button.dataset.turn);
    show();
    byId("examples").scrollIntoView();
  });
}
filter();
