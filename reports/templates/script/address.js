// The state of the view is kept only in the URL's fragment, so that every view can be linked.
//
//   rows, columns, tables   the axes that lay out the grids; `tables` may list several
//   FIELD=NAME              a filter; repeat it for several names
//   night=NAME              the night that is compared with the one before
//   changed                 only what changed
//   tests.find=TEXT         only the tests with this in their name
//   cell=ID                 the open cell
//   cell.test=NAME          the test that it lists first
//   at.FIELD=NAME           the open list of cells, such as those of a tile
//   list.example=N          of a cause's cells, those of one example, or `rest`

const PANEL_KEY = /^(cell$|(cell|at|list)\.)/;
/** Marks an entry of the browser's history that was made only to open the panel. */
const OPENED_PANEL = "opened the panel";

function address() {
  return new URLSearchParams(location.hash.slice(1));
}

/** The address with the panel closed. */
function gridAddress() {
  return String(new URLSearchParams([...address()].filter(([key]) => !PANEL_KEY.test(key))));
}

/** @param {(address: URLSearchParams) => void} edit */
function editedFragment(edit) {
  const next = new URLSearchParams(gridAddress());
  edit(next);
  return `#${next}`;
}

/** @param {(address: URLSearchParams) => void} edit */
function navigate(edit) {
  goToFragment(editedFragment(edit));
}

/**
 * Unlike following a link to `#`, this keeps the scroll position. All that happens in the panel
 * shares one entry of the browser's history.
 * @param {string} fragment
 */
function goToFragment(fragment) {
  if (PANEL.open) return replaceFragment(fragment);
  const opensPanel = [...new URLSearchParams(fragment.slice(1)).keys()].some((key) =>
    PANEL_KEY.test(key),
  );
  history.pushState(opensPanel ? OPENED_PANEL : null, "", fragment);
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

/** Takes a closed panel out of the browser's history, so that Back does not open it again. */
function forgetPanel() {
  if (history.state === OPENED_PANEL) history.back();
  else replaceFragment(`#${gridAddress()}`);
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

/**
 * The present view with one key changed.
 * @param {string} key @param {string} value
 */
function settingLink(key, value) {
  return editedFragment((next) => next.set(key, value));
}
