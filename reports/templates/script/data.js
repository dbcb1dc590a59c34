// The report's data, as harness/src/report/page/data.rs packs it.
//
// The files of this folder are joined in the order of their names into one module, so they share
// one scope. Only start.js does anything when it is loaded.

/**
 * @typedef {number} ValueIndex An index into `pool`, which holds each distinct value once.
 * @typedef {object} FilterField An axis or a part of the result, on which each cell has one name.
 * @property {string} key
 * @property {string} title
 * @property {string} heading_prefix What goes before a name in a heading, such as "LLVM ".
 * @property {boolean} axis Whether a grid can be laid out by it.
 * @property {boolean} stated False for an axis that only follows another.
 * @property {string | null} leader The axis whose name this one has by default.
 * @property {string | null} unstated The name that it has by default, if it has no leader.
 * @property {string[]} names In their natural order. An empty one stands for cells that have none.
 * @property {boolean[]} consecutive For each name, whether it is the version right after the last.
 * @property {boolean} newest_first Whether rows list the names in reverse.
 * @property {string[]} flags For each name, the words that select it on the command line.
 * @property {number} index Its index in a cell's `nameIndexes`.
 *
 * @typedef {{outcome: string, device: string, rank: [number, number], note: string, warnings: string[]}} CellLabel
 * @typedef {[comparison: number, title: string, transition: string, details: string[], differences: string[]]} Change
 * @typedef {{outcome: string, device: string, text: string, turned: boolean} | null} NightResult
 * @typedef {[verdict: ValueIndex, message: ValueIndex, causes: ValueIndex[], sections: ValueIndex[], stages: ValueIndex[], milliseconds: number[], tests: PackedTests | null, findings: ValueIndex[]]} Result
 * @typedef {[names: number, outcomes: number, messages: [position: number, message: number][]]} PackedTests Indexes into `test_pool`.
 * @typedef {[outcome: string, device: string, text: string, runner: string, finished: string | null, isWhole: boolean, unexpected: string | null]} Verdict
 * @typedef {{id: string, summary: string, fix: string, evidence: string[], tried: string[]}} Cause
 * @typedef {{title: string, is_warning: boolean, message: string, lines: [label: string, text: string][]}} Finding
 * @typedef {{summary: string | null, notes: [label: string, text: string][]}} Explanation
 * @typedef {[key: number, explanation: ValueIndex]} Example Cells with one key share an example.
 * @typedef {{title: string, rows: [label: string, text: string][]}} DetailSection
 * @typedef {[name: string, status: string, cached: boolean, words: ValueIndex, lines: ValueIndex]} Stage
 *
 * @typedef {object} Cell
 * @property {string} id
 * @property {number[]} nameIndexes For each field, the index of the cell's name.
 * @property {CellLabel} label
 * @property {Change[]} changes Those of every comparison, the latest first.
 * @property {Example | null} example Null if nothing went wrong.
 * @property {ValueIndex[]} history A `NightResult` for each night.
 * @property {Result[]} results The result that the grid shows, then those of other runners and devices.
 *
 * @typedef {object} Head
 * @property {Omit<FilterField, "index">[]} facets
 * @property {{rows: string, columns: string, tables: string[]}} layout
 * @property {string[]} outcomes From the worst to the best.
 * @property {string[]} nights
 * @property {{key: string, when: string}[]} comparisons The last is shown unless another is chosen.
 * @property {{partial: number, other: number}} examples_shown How many examples a cause gets.
 * @property {string | null} rerun
 *
 * @typedef {object} Data
 * @property {Head} head
 * @property {[string, number[], ValueIndex, ValueIndex, ValueIndex, Example | null, Result[]][]} cells
 * @property {unknown[]} pool
 * @property {unknown[]} test_pool
 */

/** @type {Data} */
const DATA = JSON.parse(byId("data").textContent ?? "");

/** @type {FilterField[]} */
const FILTER_FIELDS = DATA.head.facets.map((field, index) => ({ ...field, index }));
const AXES = FILTER_FIELDS.filter((field) => field.axis);

/** @type {Cell[]} */
const CELLS = DATA.cells.map(([id, nameIndexes, label, changes, history, example, results]) => ({
  id,
  nameIndexes,
  label: valueAt(label),
  changes: valueAt(changes),
  history: valueAt(history),
  example,
  results,
}));

/**
 * @template T
 * @param {ValueIndex} index
 * @returns {T}
 */
function valueAt(index) {
  return /** @type {T} */ (DATA.pool[index]);
}

/** @param {string} key */
function fieldOf(key) {
  const field = FILTER_FIELDS.find((field) => field.key === key);
  if (!field) throw new Error(`the data has no field ${key}`);
  return field;
}

/** @param {Cell} cell @param {FilterField} field */
function nameOn(cell, field) {
  return field.names[cell.nameIndexes[field.index]];
}

/**
 * Such as "LLVM 19", or just "gfx90a".
 * @param {FilterField} axis @param {string} name
 */
function heading(axis, name) {
  return axis.heading_prefix + name;
}

/** @param {Cell} cell @param {FilterField[]} axes */
function cellName(cell, axes = AXES) {
  const stated = axes.filter((axis) => axis.stated);
  return stated.map((axis) => heading(axis, nameOn(cell, axis))).join(", ");
}

/**
 * Whether the cell has a name of its own on the axis, and not just the default.
 * @param {Cell} cell @param {FilterField} axis
 */
function states(cell, axis) {
  const name = nameOn(cell, axis);
  return name !== axis.unstated && !(axis.leader && name === nameOn(cell, fieldOf(axis.leader)));
}

/** @param {Cell} cell */
function statedName(cell) {
  return cellName(
    cell,
    AXES.filter((axis) => states(cell, axis)),
  );
}

/** @param {Cell} cell @returns {Verdict} */
function verdictOf(cell) {
  return valueAt(cell.results[0][0]);
}

/** @param {Cell} cell */
function rerunCommand(cell) {
  const flags = FILTER_FIELDS.map((field) => field.flags[cell.nameIndexes[field.index]]);
  return [DATA.head.rerun, ...flags].filter(Boolean).join(" ");
}

/** @param {Cell} a @param {Cell} b */
function worstFirst(a, b) {
  return a.label.rank[0] - b.label.rank[0] || a.label.rank[1] - b.label.rank[1];
}

/** @param {Cell} cell */
function isDisputed(cell) {
  return cell.label.warnings.includes("disputed");
}
