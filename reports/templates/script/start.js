// Connects the parts, and draws whatever the address asks for. This file must be the last by name.

const updateControls = buildControls();
const search = document.getElementById("tests") && testSearch();
/** The address that the grids were drawn for. Redrawing them would lose the focus. */
let drawnFor = /** @type {string | null} */ (null);

function draw() {
  const shown = shownCells();
  if (drawnFor !== gridAddress()) {
    drawnFor = gridAddress();
    updateControls(shown);
    drawGrids(shown);
    search?.update();
    if (search) drawTestTables(shown);
    drawChangedCells(shown);
    connectLinks();
  }
  drawPanel(shown);
}

/** The template gives these links no `href`, because they work only when the script runs. */
function connectLinks() {
  for (const link of document.querySelectorAll("a[data-cell], a[data-cause]")) {
    const id = link.getAttribute("data-cell");
    const cause = link.getAttribute("data-cause");
    if (id !== null) link.setAttribute("href", cellLink(id, gridAddress()));
    if (cause !== null) link.setAttribute("href", linkTo("", [["cause", cause]]));
  }
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

addEventListener("hashchange", draw);
byId("grids").addEventListener("keydown", moveInGrid);
if (search) {
  byId("test-tables").before(search.node);
  byId("test-tables").addEventListener("keydown", moveInGrid);
}
byId("theme").addEventListener("click", switchTheme);
byId("theme").hidden = false;
document.getElementById("causes")?.addEventListener("click", ({ target }) => {
  if (target instanceof Element && target.hasAttribute("data-cause"))
    byId("results").scrollIntoView();
});
for (const link of document.querySelectorAll("nav a")) {
  // Following the link would put its fragment in place of the view.
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.querySelector(link.getAttribute("href") ?? "")?.scrollIntoView();
  });
}
PANEL.addEventListener("click", (event) => {
  const isOnBackdrop = event.clientX < PANEL.getBoundingClientRect().left && event.target === PANEL;
  if (isOnBackdrop) PANEL.close();
});
PANEL.addEventListener("close", () => {
  if (!PANEL.open && String(address()) !== gridAddress()) goToFragment(`#${gridAddress()}`);
});
draw();
