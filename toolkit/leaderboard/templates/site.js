"use strict";
// Each body sorts by itself, so reported figures never mix with submitted ones. Empty cells stay last.
function sortBy(header) {
  const table = header.closest("table");
  const first = header.dataset.first;
  const opposite = first === "ascending" ? "descending" : "ascending";
  const order = header.getAttribute("aria-sort") === first ? opposite : first;
  for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);

  const key = (row) => row.cells[header.cellIndex].dataset.value;
  const compare = "text" in header.dataset ? (a, b) => a.localeCompare(b) : (a, b) => a - b;
  for (const body of table.tBodies) {
    const rows = [...body.querySelectorAll(":scope > tr:not(.divider)")];
    const filled = rows.filter((row) => key(row) !== undefined);
    filled.sort((a, b) => compare(key(a), key(b)) * (order === "ascending" ? 1 : -1));
    body.append(...filled, ...rows.filter((row) => key(row) === undefined));
  }
}

for (const header of document.querySelectorAll("th[data-first]")) {
  header.addEventListener("click", () => sortBy(header));
}
