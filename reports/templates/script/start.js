// Connects the parts, and draws whatever the address asks for. This file must be the last by name.

restoreTheme();
const updateControls = buildControls();
const search = document.getElementById("tests") && testSearch();
const nightChoice = DATA.head.comparisons.length > 1 ? nightPicker() : null;
/** The address that the grids were drawn for. Redrawing them would lose the focus. */
let drawnFor = /** @type {string | null} */ (null);

function draw() {
  comparison = chosenComparison();
  const shown = shownCells();
  if (drawnFor !== gridAddress()) {
    drawnFor = gridAddress();
    updateControls(shown);
    nightChoice?.update();
    search?.update();
    drawGrids(shown);
    if (search) drawTestTables(shown);
    drawCauses(shown);
    drawChangedCells(shown);
    connectLinks();
  }
  drawPanel(shown);
}

/** The template gives these links no `href`, because they work only when the script runs. */
function connectLinks() {
  const base = gridAddress();
  for (const link of document.querySelectorAll("a[data-cell]")) {
    link.setAttribute("href", cellLink(link.getAttribute("data-cell") ?? "", base));
  }
  for (const link of document.querySelectorAll("a[data-key]")) {
    const [key, value] = ["data-key", "data-value"].map((name) => link.getAttribute(name) ?? "");
    link.setAttribute("href", settingLink(key, value));
  }
}

/**
 * A link may change the view, and may name in `data-then` the part of the page to go to.
 * @param {MouseEvent} event
 */
function followLink(event) {
  const link = event.target instanceof Element && event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const fragment = link.getAttribute("href") ?? "";
  // The fragment of such a link would take the place of the view.
  if (link.closest("nav")) return moveFocusTo(fragment.slice(1));
  goToFragment(fragment);
  const part = link.getAttribute("data-then");
  if (part) moveFocusTo(part);
}

addEventListener("hashchange", draw);
document.addEventListener("click", followLink);
for (const tables of document.querySelectorAll("#grids, #test-tables")) {
  if (!(tables instanceof HTMLElement)) continue;
  tables.addEventListener("keydown", moveInGrid);
  tables.addEventListener("focusin", revealFocusedTile);
}
if (search) byId("test-tables").before(search.node);
if (nightChoice) byId("changes").prepend(nightChoice.node);
byId("theme").addEventListener("click", switchTheme);
byId("theme").hidden = false;
PANEL.addEventListener("click", (event) => {
  const isOnBackdrop = event.clientX < PANEL.getBoundingClientRect().left && event.target === PANEL;
  if (isOnBackdrop) PANEL.close();
});
PANEL.addEventListener("close", () => {
  const isInAddress = String(address()) !== gridAddress();
  if (!PANEL.open && isInAddress && byId("not-found").hidden) forgetPanel();
});
draw();
