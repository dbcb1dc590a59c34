// The state of the view is kept only in the URL's fragment, so that every view can be linked.
//
//   rows, columns, tables   the axes that lay out the grids
//   FIELD=NAME              a filter; repeat it for several names
//   changed                 only what changed
//   tests.find=TEXT         only the tests with this in their name
//   cell=ID                 the open cell
//   cell.test=NAME          the test that it lists first
//   at.AXIS=NAME            the open tile

/**
 * @typedef {{rows: FilterField, columns: FilterField, tables: FilterField | undefined}} Layout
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
  goToFragment(`#${next}`);
}

/**
 * Unlike following a link to `#`, this keeps the scroll position.
 * @param {string} fragment
 */
function goToFragment(fragment) {
  history.pushState(null, "", fragment);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * As `goToFragment`, without a new entry in the browser's history.
 * @param {string} fragment
 */
function replaceFragment(fragment) {
  history.replaceState(history.state, "", fragment);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** The address with the panel closed. */
function gridAddress() {
  const kept = [...address()].filter(([key]) => !/^(cell$|cell\.|at\.)/.test(key));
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
function defaultLayout() {
  return { rows: "rocm", columns: DATA.head.columns, tables: "target" };
}

/**
 * If the address names an unknown axis, or one axis twice, an unused default axis replaces it.
 * @returns {Layout}
 */
function layout() {
  const free = new Set(AXES);
  const defaults = defaultLayout();
  /** @param {Role} role */
  const take = (role) => {
    const wanted = [address().get(role), defaults[role], ...Object.values(defaults)];
    const found = wanted.flatMap((key) => [...free].filter((axis) => axis.key === key))[0];
    free.delete(found);
    return found;
  };
  const rows = take("rows");
  const columns = take("columns");
  return {
    rows,
    columns,
    tables: address().get("tables") === NO_AXIS ? undefined : take("tables"),
  };
}

/**
 * The cells that have one of the names given for each field.
 * @param {Cell[]} cells @param {string} prefix
 */
function matching(cells, prefix = "") {
  const now = address();
  return FILTER_FIELDS.reduce((left, field) => {
    const names = now.getAll(prefix + field.key);
    // A filter may give a status's code, its name, or both.
    const fits = field.names.map((name) => {
      const spellings = field.key === "status" ? [name, ...name.split(" ")] : [name];
      return spellings.some((spelling) => names.includes(spelling));
    });
    return names.length ? left.filter((cell) => fits[cell.nameIndexes[field.index]]) : left;
  }, cells);
}

function shownCells() {
  const cells = matching(CELLS);
  return address().has("changed") ? cells.filter((cell) => cell.changes.length) : cells;
}
