// The report's data, as harness/src/report/page/data.rs packs it.
//
// The files of this folder are joined in the order of their names into one module, so they share
// one scope. Only start.js does anything when it is loaded.

/**
 * @typedef {number} Ref A place in the pool of distinct values.
 * @typedef {object} Facet Something to filter by.
 * @property {string} key
 * @property {string} title
 * @property {boolean} axis Whether a grid can be laid out by it.
 * @property {boolean} stated False for an axis that only follows another.
 * @property {string[]} names In their natural order. An empty one stands for cells that have none.
 * @property {string[]} flags For each name, the words that select it on the command line.
 * @property {number} index Its place in a cell's `places`.
 *
 * @typedef {{outcome: string, device: string, rank: [number, number], note: string, disputed: boolean}} Mark
 * @typedef {[title: string, transition: string, differences: string[]]} Change
 * @typedef {{outcome: string, device: string, text: string, turned: boolean} | null} Night
 * @typedef {[verdict: Ref, message: Ref, causes: Ref[], sections: Ref[], stages: Ref[], milliseconds: number[]]} Result
 * @typedef {[outcome: string, device: string, text: string, runner: string, finished: string | null, isWhole: boolean]} Verdict
 * @typedef {{id: string, summary: string, fix: string, evidence: string[]}} Cause
 * @typedef {{title: string, rows: [label: string, text: string][]}} Section
 * @typedef {[name: string, status: string, cached: boolean, words: Ref, lines: Ref]} Stage
 *
 * @typedef {object} Cell
 * @property {string} id
 * @property {number[]} places For each facet, the place of the cell's name.
 * @property {Mark} mark
 * @property {Change[]} changes
 * @property {Ref[]} history A `Night` for each night.
 * @property {Result[]} results The one that stands, then those of other runners and devices.
 *
 * @typedef {object} Data
 * @property {{facets: Omit<Facet, "index">[], columns: string, nights: string[], rerun: string}} head
 * @property {[string, number[], Ref, Ref, Ref, Result[]][]} cells
 * @property {unknown[]} pool
 */

/** @type {Data} */
const DATA = JSON.parse(byId("data").textContent ?? "");

/** @type {Facet[]} */
const FACETS = DATA.head.facets.map((facet, index) => ({ ...facet, index }));
const AXES = FACETS.filter((facet) => facet.axis);

/** @type {Cell[]} */
const CELLS = DATA.cells.map(([id, places, mark, changes, history, results]) => ({
  id,
  places,
  mark: pooled(mark),
  changes: pooled(changes),
  history: pooled(history),
  results,
}));

/**
 * @template T
 * @param {Ref} ref
 * @returns {T}
 */
function pooled(ref) {
  return /** @type {T} */ (DATA.pool[ref]);
}

/** @param {Cell} cell @param {Facet} facet */
function nameOn(cell, facet) {
  return facet.names[cell.places[facet.index]];
}

/**
 * A name with its axis, where it would not explain itself.
 * @param {Facet} axis @param {string} name
 */
function heading(axis, name) {
  return ["target", "kernel"].includes(axis.key) ? name : `${axis.title} ${name}`;
}

/** @param {Cell} cell @param {Facet[]} axes */
function cellName(cell, axes = AXES) {
  const stated = axes.filter((axis) => axis.stated);
  return stated.map((axis) => heading(axis, nameOn(cell, axis))).join(", ");
}

/** @param {Cell} cell @returns {Verdict} */
function verdictOf(cell) {
  return pooled(cell.results[0][0]);
}

/** @param {Cell} cell */
function rerunCommand(cell) {
  const flags = FACETS.map((facet) => facet.flags[cell.places[facet.index]]);
  return [DATA.head.rerun, ...flags].filter(Boolean).join(" ");
}

/** @param {Cell} a @param {Cell} b */
function worstFirst(a, b) {
  return a.mark.rank[0] - b.mark.rank[0] || a.mark.rank[1] - b.mark.rank[1];
}
