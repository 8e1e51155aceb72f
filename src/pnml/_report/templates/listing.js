// Sorts, filters and downloads each list of rows. Without it, the lists are plain tables.
"use strict";

const ROWS_AT_ONCE = 1000;
const collator = new Intl.Collator(undefined, { numeric: true });

// A cell of numbers keeps them unrounded in data-v.
const numbersOf = (cell) => cell.dataset.v?.split(" ");

function sortKey(cell) {
  const numbers = numbersOf(cell);
  return numbers ? Number(numbers[0].replace("inf", "Infinity")) || 0 : cell.textContent;
}

function compare(first, second) {
  if (typeof first === "string") return collator.compare(first, second);
  return (first > second) - (first < second);
}

// As in pnml's own CSV files, an apostrophe stops a spreadsheet from running text as a formula.
function csvText(text) {
  const isFormula = /^[=+\-@\t\r\n]/.test(text) && !/^([-+]+|[-+]\d+(\.\d+)?(e[-+]?\d+)?)$/i.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function download(name, headings, rows) {
  const header = headings.flatMap((cell) => cell.dataset.csv?.split(" ") ?? cell.textContent);
  const lines = rows.map((row) =>
    [...row.cells].flatMap((cell) => numbersOf(cell) ?? csvText(cell.textContent)),
  );
  // The byte-order mark tells Excel that the file is UTF-8.
  const text = ["\ufeff" + header.map(csvText), ...lines].join("\r\n") + "\r\n";
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = name;
  link.click();
}

function enliven(listing) {
  const find = (selector) => listing.querySelector(selector);
  const body = find("tbody"), headings = [...find("thead tr").cells];
  const choice = find("select"), search = find("input"), more = find(".more");
  const rows = [...body.rows];
  const texts = new WeakMap();
  let ordered = rows, matching = rows, limit = ROWS_AT_ONCE;

  function textOf(row) {
    if (!texts.has(row)) {
      texts.set(row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
    }
    return texts.get(row);
  }

  function show() {
    const verdicts = choice?.value.split(" "), sought = search.value.trim().toLowerCase();
    matching = ordered.filter(
      (row) =>
        (!verdicts || verdicts.includes(row.className)) && (!sought || textOf(row).includes(sought)),
    );
    const shown = document.createDocumentFragment();
    for (const row of matching.slice(0, limit)) {
      row.hidden = false;
      shown.append(row);
    }
    body.replaceChildren(shown);
    const count = `${matching.length.toLocaleString("en")} row${matching.length === 1 ? "" : "s"}`;
    more.hidden = matching.length <= limit;
    find("output").value = more.hidden ? count : `The first ${limit.toLocaleString("en")} of ${count}`;
  }

  function sortBy(heading) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const keyed = rows.map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
    ordered = keyed.sort((a, b) => sign * compare(a[0], b[0])).map((pair) => pair[1]);
    show();
  }

  for (const heading of headings) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.onclick = () => sortBy(heading);
    heading.append(button);
  }
  // A tile's link shows the rows that the tile counts.
  for (const link of choice ? document.querySelectorAll("a[data-show]") : []) {
    link.onclick = () => {
      [choice.value, search.value] = [link.dataset.show, ""];
      show();
    };
  }
  find(".controls").oninput = show;
  more.onclick = () => {
    limit += ROWS_AT_ONCE;
    show();
  };
  find(".download").onclick = () => download(listing.dataset.file, headings, matching);
  find(".controls").hidden = false;
  show();
}

document.querySelectorAll(".listing").forEach(enliven);
