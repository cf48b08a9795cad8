// Choosing and ordering examples. The address holds the whole state, and one page of them is in the document.
const PAGE_SIZE = 25;
const SCORE_TESTS = {
  100: (score) => score >= 100,
  "below-100": (score) => score < 100,
  "above-0": (score) => score > 0,
  0: (score) => score <= 0,
};

const form = byId("filters");
const controls = [...form.elements];
const everyRow = data.index.map((_, row) => row);
let searchable = null;
let page = 0;
let typingIn = null;

const chosen = () => new Map(controls.filter(({ value }) => value.trim()).map(({ name, value }) => [name, value]));

// "worst:rouge1" and "score.rouge1" each have two parts, of which the second may hold the separator too.
function parts(text, separator) {
  const [first, ...rest] = text.split(separator);
  return [first, rest.join(separator)];
}

function searchPattern(query) {
  const words = query.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(words.join("\\s+"), "gi");
}

function searchTest(query) {
  if (/^#\d+$/.test(query.trim())) return (row) => data.index[row] === Number(query.trim().slice(1));
  const samples = data.runs.flatMap((run) => run.samples);
  const columns = [...data.rows.flatMap(({ inputs, gold }) => [...Object.values(inputs), gold]), ...samples.map(({ output }) => output)];
  const drawn = (row) => samples.flatMap(({ outlines }) => outlines?.[row].flat().map((line) => line[2]) ?? []);
  // No phrase runs from one text into the next.
  searchable ??= everyRow.map((row) => [...columns.map((texts) => texts[row]), ...drawn(row)].join("\0"));
  const pattern = searchPattern(query);
  return (row) => searchable[row].search(pattern) >= 0;
}

function rowTest(field, value, run) {
  const [name, key] = parts(field, ".");
  switch (name) {
    case "q": return searchTest(value);
    case "row": return (row) => data.index[row] === Number(value);
    case "score": return (row) => run.scores[key][row] !== null && SCORE_TESTS[value](run.scores[key][row]);
    case "error": return (row) => run.samples.some(({ errors }) => errors.get(value)?.has(row));
    case "step": return (row) => run.samples.some(({ step }) => step[row] === value);
    case "slice": return (row) => data.groups[key][row] === value;
    case "gold": return (row) => run.gold[row] === value;
    case "answer": return (row) => (run.samples[0].answer[row] || data.unreadable) === value;
    case "change": {
      const [change, metric] = parts(value, ":");
      return (row) => changes.get(metric).get(change).has(data.index[row]);
    }
    default: return () => true;
  }
}

// Rows that the metric leaves out come last.
function sorted(rows, sort, run) {
  const [order, key] = parts(sort, ":");
  const [before, after] = data.runs.map((each) => each.scores[key]);
  const sign = (["worst", "loss"].includes(order) ? 1 : -1) * (data.lowerIsBetter.includes(key) ? -1 : 1);
  const scores = run.scores[key];
  const value = ["loss", "gain"].includes(order) ? (row) => after[row] - before[row] : (row) => scores[row];
  const scored = rows.filter((row) => scores[row] !== null).sort((a, b) => sign * (value(a) - value(b)));
  return scored.concat(rows.filter((row) => scores[row] === null));
}

// The leading score and those in use, or all of them for a single row.
function shownKeys(state) {
  const named = ["sort", "change"].map((name) => parts(state.get(name) ?? "", ":")[1]);
  return data.keys.filter((key, at) => !at || state.has("row") || state.has(`score.${key}`) || named.includes(key));
}

function show() {
  const state = chosen();
  const run = data.runs.at(state.has("run") ? 0 : -1);
  const tests = [...state].map(([field, value]) => rowTest(field, value, run));
  let matches = everyRow.filter((row) => tests.every((test) => test(row)));
  if (state.has("sort")) matches = sorted(matches, state.get("sort"), run);
  page = Math.max(0, Math.min(page, Math.ceil(matches.length / PAGE_SIZE) - 1));

  const start = page * PAGE_SIZE;
  const rows = matches.slice(start, start + PAGE_SIZE);
  const view = { pattern: state.has("q") && searchPattern(state.get("q")), keys: shownKeys(state) };
  byId("list").replaceChildren(...rows.map((row) => example(row, view)));
  for (const text of byId("list").querySelectorAll("pre")) {
    const mark = text.querySelector(".hit") ?? text.querySelector("mark");
    text.classList.toggle("scrolls", text.scrollHeight > text.clientHeight);
    if (mark) text.scrollTop = mark.offsetTop - text.clientHeight / 2;
  }
  const [first, last, total] = [start + 1, start + rows.length, matches.length].map((n) => n.toLocaleString("en"));
  byId("count").textContent = rows.length ? `${first} to ${last} of ${total}` : "No example matches.";
  byId("clear").hidden = !state.size;
  for (const control of controls) control.classList.toggle("set", state.has(control.name));
  for (const button of document.querySelectorAll("[data-turn]")) {
    button.disabled = button.dataset.turn < 0 ? page === 0 : start + PAGE_SIZE >= matches.length;
  }
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    control.value = address.get(control.name) ?? "";
    if (control.selectedIndex < 0) control.selectedIndex = 0;
    if (control.value && byId("more").contains(control)) byId("more").open = true;
  }
  page = (parseInt(address.get("page")) || 1) - 1;
  typingIn = null;
  show();
}

// A word that is typed is one step back, not one for each letter.
function writeAddress(input = null) {
  const address = new URLSearchParams([...chosen(), ...(page ? [["page", page + 1]] : [])]);
  history[input && input === typingIn ? "replaceState" : "pushState"](null, "", `#${address}`);
  typingIn = input;
  show();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  page = 0;
  writeAddress(target instanceof HTMLInputElement ? target : null);
});
document.addEventListener("click", ({ target }) => {
  if (target.dataset.turn) {
    page += Number(target.dataset.turn);
    writeAddress();
    byId("count").scrollIntoView();
  }
  // After the link is followed, so that Back returns to where it was clicked.
  if (target.closest("a[href*='=']")) setTimeout(() => byId("examples").scrollIntoView());
});
addEventListener("popstate", readAddress);
if (matchMedia("(max-width: 640px)").matches) byId("key").open = false;
readAddress();
if (chosen().size || page) byId("examples").scrollIntoView();
