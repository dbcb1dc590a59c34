// The view, which lives in the URL's fragment and nowhere else, so that every view can be linked.
//
//   rows, columns, tables   the axes that lay out the grids
//   FACET=NAME              a filter; repeat it for several names
//   changed                 only what changed
//   cell=ID                 the open cell
//   at.AXIS=NAME            the open tile

/**
 * @typedef {{rows: Facet, columns: Facet, tables: Facet | undefined}} Layout
 * @typedef {keyof Layout} Role
 */

/** @type {Role[]} */
const ROLES = ["rows", "columns", "tables"];
const NO_AXIS = "none";

function address() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {(address: URLSearchParams) => void} edit */
function navigate(edit) {
  const next = address();
  edit(next);
  go(`#${next}`);
}

/**
 * Unlike following a link to `#`, this keeps the scroll position.
 * @param {string} fragment
 */
function go(fragment) {
  history.pushState(null, "", fragment);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** The address with the panel closed. */
function gridAddress() {
  const kept = [...address()].filter(([key]) => key !== "cell" && !key.startsWith("at."));
  return String(new URLSearchParams(kept));
}

/**
 * A large grid makes thousands of links, and this is quicker than copying `URLSearchParams`.
 * @param {string} base An address without these keys.
 * @param {[key: string, value: string][]} fields
 */
function linkTo(base, fields) {
  const added = fields.map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return `#${base}${base && "&"}${added.join("&")}`;
}

/** @param {string} id @param {string} base */
function cellLink(id, base) {
  return linkTo(base, [["cell", id]]);
}

/** @returns {Record<Role, string>} */
function usualLayout() {
  return { rows: "rocm", columns: DATA.head.columns, tables: "target" };
}

/**
 * An axis that is unknown or already taken gives way to a free one.
 * @returns {Layout}
 */
function layout() {
  const free = new Set(AXES);
  const usual = usualLayout();
  /** @param {Role} role */
  const take = (role) => {
    const wanted = [address().get(role), usual[role], ...Object.values(usual)];
    const found = wanted.flatMap((key) => [...free].filter((axis) => axis.key === key))[0];
    free.delete(found);
    return found;
  };
  const [rows, columns] = [take("rows"), take("columns")];
  return {
    rows,
    columns,
    tables: address().get("tables") === NO_AXIS ? undefined : take("tables"),
  };
}

/**
 * The cells that have one of the names given for each facet.
 * @param {Cell[]} cells @param {string} prefix
 */
function matching(cells, prefix = "") {
  const now = address();
  return FACETS.reduce((left, facet) => {
    const names = now.getAll(prefix + facet.key);
    // A status goes by its code, its name, or both.
    const fits = facet.names.map((name) =>
      [name, ...(facet.key === "status" ? name.split(" ") : [])].some((it) => names.includes(it)),
    );
    return names.length ? left.filter((cell) => fits[cell.places[facet.index]]) : left;
  }, cells);
}

function shownCells() {
  const cells = matching(CELLS);
  return address().has("changed") ? cells.filter((cell) => cell.changes.length) : cells;
}
