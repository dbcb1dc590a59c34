// What the cells can be filtered by, and which of them the address leaves.

/**
 * @typedef {object} Filter
 * @property {string} key
 * @property {string} title
 * @property {string[]} names An empty one stands for cells that have none.
 * @property {(cell: Cell) => string[]} namesOf
 */

/** The index of the comparison that the address chooses. `draw` keeps it up to date. */
let comparison = DATA.head.comparisons.length - 1;

/** @type {Filter[]} */
const FILTERS = [
  ...FILTER_FIELDS.map((field) => ({
    key: field.key,
    title: field.title,
    names: field.names,
    namesOf: (/** @type {Cell} */ cell) => [nameOn(cell, field)],
  })),
  listFilter(
    "warning",
    (cell) => cell.label.warnings,
    (cell) => cell.label.warnings,
  ),
  listFilter(
    "change",
    (cell) => changesOf(cell).map(([, title]) => title),
    (cell) => cell.changes.map(([, title]) => title),
  ),
];

/**
 * A filter on which a cell may have several names.
 * @param {string} key
 * @param {(cell: Cell) => string[]} current
 * @param {(cell: Cell) => string[]} possible The names that the cell has under any address.
 * @returns {Filter}
 */
function listFilter(key, current, possible) {
  return {
    key,
    title: key,
    names: ["", ...new Set(CELLS.flatMap(possible))].sort(),
    namesOf: (cell) => {
      const names = current(cell);
      return names.length ? names : [""];
    },
  };
}

function chosenComparison() {
  const { comparisons } = DATA.head;
  const index = comparisons.findIndex(({ key }) => key === address().get("night"));
  return index < 0 ? comparisons.length - 1 : index;
}

/** @param {Cell} cell */
function changesOf(cell) {
  return cell.changes.filter(([index]) => index === comparison);
}

/**
 * The filter's names that these words from the address mean.
 * @param {Filter} filter @param {string[]} words
 */
function namesMeant(filter, words) {
  if (filter.key !== "status") return filter.names.filter((name) => words.includes(name));
  // A status may be typed by its name, by its code in either base, or as both.
  const typed = words.map((word) => word.trim().toLowerCase());
  return filter.names.filter((name) => {
    const whole = name.toLowerCase();
    const [, code = "", title = ""] = whole.match(/^((?:hip )?\S+) ?(.*)/) ?? [];
    const number = String(Number(code.replace("hip ", "")));
    const spellings = code ? [whole, code, number, title].filter(Boolean) : [whole];
    return spellings.some((spelling) => typed.includes(spelling));
  });
}

/**
 * The cells that have one of the names given for each filter.
 * @param {Cell[]} cells @param {string} prefix
 */
function matching(cells, prefix = "") {
  const now = address();
  return FILTERS.reduce((left, filter) => {
    const words = now.getAll(prefix + filter.key);
    if (!words.length) return left;
    const wanted = new Set(namesMeant(filter, words));
    return left.filter((cell) => filter.namesOf(cell).some((name) => wanted.has(name)));
  }, cells);
}

function shownCells() {
  const cells = matching(CELLS);
  return address().has("changed") ? cells.filter((cell) => changesOf(cell).length) : cells;
}
