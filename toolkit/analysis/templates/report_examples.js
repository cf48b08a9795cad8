// Drawing one example. All of its text enters the document as text nodes.
const SHORT_INPUT = 500;
const DEEPEST_INDENT = 14;
const MOST_HITS = 200;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const isPair = data.runs.length === 2;
const asSets = (lists) => new Map(Object.entries(lists).map(([name, list]) => [name, new Set(list)]));
for (const [at, run] of data.runs.entries()) {
  Object.assign(run, data.rows[at] ?? data.rows[0]);
  for (const sample of run.samples) sample.errors = asSets(sample.errors);
}
const sharesRows = data.rows.length === 1;
const changes = new Map(Object.entries(data.changes).map(([key, lists]) => [key, asSets(lists)]));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function hits(text, pattern) {
  const found = [];
  for (const match of pattern ? text.matchAll(pattern) : []) {
    if (found.push({ start: match.index, end: match.index + match[0].length, tone: "hit" }) === MOST_HITS) break;
  }
  return found;
}

// The text, cut wherever a mark or a match of the search starts or ends.
function marked(text, view, marks = []) {
  // Marks count characters, as Python does. JavaScript counts an emoji twice.
  const isPlain = !marks.length || !/[\ud800-\udfff]/.test(text);
  const offset = (characters) => (isPlain ? characters : [...text].slice(0, characters).join("").length);
  const spans = marks.map(([start, end, name]) => ({ start: offset(start), end: offset(end), ...data.kinds[name] }));
  spans.push(...hits(text, view.pattern));
  const cuts = [...new Set([0, text.length, ...spans.flatMap(({ start, end }) => [start, end])])].sort((a, b) => a - b);
  const pieces = new DocumentFragment();
  for (let at = 1; at < cuts.length; at++) {
    const piece = text.slice(cuts[at - 1], cuts[at]);
    const over = spans.filter(({ start, end }) => start < cuts[at] && end >= cuts[at]);
    if (!over.length) pieces.append(piece);
    else {
      const mark = pieces.appendChild(element("mark", over.map(({ tone }) => tone).join(" "), piece));
      mark.title = over.flatMap(({ name }) => name ?? []).join(", ");
    }
  }
  return pieces;
}

function tree(outline, view) {
  if (!outline.length) return element("p", "quiet small", "Nothing could be read.");
  const lists = [element("ul", "tree")];
  for (const [level, name, text, mark, note] of outline) {
    const depth = Math.min(level, DEEPEST_INDENT);
    if (depth === lists.length) lists.push(lists.at(-1).lastChild.appendChild(element("ul")));
    lists.length = depth + 1;
    const node = element("div", `node ${mark ? data.kinds[mark].tone : ""}`, marked(text, view));
    if (name) node.prepend(element("code", "", name));
    if (mark) node.append(" ", element("em", "", mark));
    if (note) node.append(element("small", "", note));
    lists[depth].append(element("li", "", node));
  }
  return lists[0];
}

function titled(title, content, className = "") {
  return element("div", className, element("h4", "", title), content);
}

function folded(title, preview, content, isOpen = false) {
  const summary = element("summary", "", title, element("span", "preview", `: ${preview.slice(0, 300)}`));
  const details = element("details", "", summary, content);
  details.open = isOpen;
  return details;
}

// Short fields come first, so that a question or a hypothesis stands before its long context.
function inputs(run, row, view) {
  const fields = Object.entries(run.inputs).map(([name, texts]) => [name, texts[row]]).filter(([, text]) => text);
  const short = fields.filter(([, text]) => text.length <= SHORT_INPUT);
  const list = element("dl", "input", ...short.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", marked(text, view))]));
  const long = fields.filter((field) => !short.includes(field));
  return [list, ...long.map(([name, text]) => foldedText(name, text, view))];
}

function foldedText(title, text, view, marks) {
  const content = element("pre", "", marked(text, view, marks));
  return folded(title, text, content, Boolean(content.querySelector(".hit")));
}

function errorMarks(samples, row) {
  const names = samples.flatMap(({ errors }) => [...errors.keys()].filter((name) => errors.get(name).has(row)));
  return [...new Set(names)].map((name) => element("mark", data.kinds[name].tone, name));
}

function verdict(run, row, view) {
  const line = element("p", "verdict");
  if (isPair) line.append(element("span", "", element("b", "tag", "AB"[data.runs.indexOf(run)]), " ", run.name));
  for (const key of view.keys.filter((key) => run.scores[key][row] !== null)) {
    const score = run.scores[key][row];
    const tone = data.lowerIsBetter.includes(key) ? "" : score >= 100 ? "full" : score <= 0 ? "zero" : "partial";
    line.append(element("span", `score ${tone}`, `${key} ${Number(score.toFixed(2))}`));
  }
  line.append(...errorMarks(run.samples, row));
  return line;
}

function againstGold(sample, gold, row, view) {
  const [output, step] = [sample.output[row], sample.step[row]];
  const wanted = marked(gold, view, sample.inGold[row]);
  const source = step === "whole" ? "" : ` (reading: ${step})`;
  if (sample.outlines) {
    const [predicted, right] = sample.outlines[row].map((outline) => tree(outline, view));
    const trees = element("div", "pair", titled("Gold", right, "gold"), titled(`Predicted${source}`, predicted, "output"));
    return [trees, foldedText("Output", output, view, sample.inOutput[row]), foldedText("Gold", gold, view)];
  }
  const written = output ? element("pre", "", marked(output, view, sample.inOutput[row])) : element("pre", "quiet", "(empty)");
  if (sample.answer) {
    const answer = element("b", "", sample.answer[row] ?? data.unreadable);
    const reading = element("p", "reading", "Gold ", element("b", "gold", wanted), " · read as ", answer, source);
    return [reading, titled("Output", written, "output")];
  }
  return [element("div", "pair", titled("Gold", element("pre", "", wanted), "gold"), titled(`Output${source}`, written, "output"))];
}

// A sample is drawn when it is opened: a row can have a thousand.
function foldedSample(sample, number, gold, row, view) {
  const gist = sample.answer ? (sample.answer[row] ?? data.unreadable) : sample.output[row].slice(0, 300);
  const own = errorMarks([sample], row).filter((mark) => !data.events.includes(mark.textContent));
  const summary = element("summary", "", `Sample ${number} `, ...own, ` ${gist}`);
  const details = element("details", "sample", summary);
  details.addEventListener("toggle", () => details.append(...againstGold(sample, gold, row, view)), { once: true });
  details.open = view.pattern ? sample.output[row].search(view.pattern) >= 0 : number === 0;
  return details;
}

function result(run, row, view) {
  const gold = run.gold[row];
  const panel = element("div", "result", verdict(run, row, view), ...(sharesRows ? [] : inputs(run, row, view)));
  if (run.samples.length === 1) panel.append(...againstGold(run.samples[0], gold, row, view));
  else panel.append(...run.samples.map((sample, number) => foldedSample(sample, number, gold, row, view)));
  const prompt = run.prompt && run.prompt[row].map((line) => data.promptLines[line]).join("\n");
  if (prompt) panel.appendChild(folded("Prompt", prompt, element("pre", "", prompt))).className = "prompt";
  return panel;
}

// `view` has the search's pattern, and the keys of the scores to show.
function example(row, view) {
  const index = data.index[row];
  const link = element("a", "", element("b", "", `#${index}`));
  link.href = `#row=${index}`;
  const header = element("header", "", link);
  for (const key of isPair ? view.keys : []) {
    for (const [name, indices] of changes.get(key)) if (indices.has(index)) header.append(element("span", name, `${name}: ${key}`));
  }
  for (const [name, groups] of Object.entries(data.groups)) header.append(element("span", "", `${name}: ${groups[row]}`));
  const results = element("div", isPair ? "pair runs" : "", ...data.runs.map((run) => result(run, row, view)));
  return element("article", "example", header, ...(sharesRows ? inputs(data.runs[0], row, view) : []), results);
}
