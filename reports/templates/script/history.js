// The choice of a night to compare, each cell's strip of nights, and the list of cells whose verdict has changed.

const CHANGED_CELLS_LISTED = 100;

/** @param {Cell} cell @returns {NightResult[]} */
function nightsOf(cell) {
  return cell.history.map((index) => /** @type {NightResult} */ (valueAt(index)));
}

/**
 * The index of the last night whose verdict differs from the one before, or -1.
 * @param {Cell} cell
 */
function lastChangeIndex(cell) {
  return nightsOf(cell).findLastIndex((night) => night?.turned);
}

/** @param {Cell} cell */
function historyStrip(cell) {
  const nights = nightsOf(cell).map((night, index) => {
    const classes = night
      ? `${night.outcome} ${night.device}${night.turned ? " turned" : ""}`
      : "untested";
    const title = `${DATA.head.nights[index]}: ${night?.text ?? "untested"}`;
    return element("span", { class: `night ${classes}`, role: "img", title });
  });
  return element("span", { class: "strip" }, nights);
}

/** @param {Cell} cell */
function lastChangeNote(cell) {
  const index = lastChangeIndex(cell);
  return mutedText(index < 0 ? "never changed" : `changed on ${DATA.head.nights[index]}`);
}

/** @param {Cell[]} shown */
function drawChangedCells(shown) {
  if (!DATA.head.nights.length) return;
  const changed = shown
    .map((cell) => ({ cell, index: lastChangeIndex(cell) }))
    .filter(({ index }) => index >= 0);
  const base = gridAddress();
  const rows = changed
    .sort((a, b) => b.index - a.index)
    .slice(0, CHANGED_CELLS_LISTED)
    .map(({ cell }) =>
      element("li", {}, [
        element("a", { href: cellLink(cell.id, base) }, [statedName(cell)]),
        historyStrip(cell),
        lastChangeNote(cell),
      ]),
    );
  const rest = changed.length - rows.length;
  byId("turns").replaceChildren(
    element("h3", {}, [changed.length ? "Cells whose verdict changed" : "No verdict changed"]),
    element("ul", { class: "rows" }, [
      ...rows,
      rest > 0 && element("li", {}, [`and ${rest} more; filter to see them`]),
    ]),
  );
}

/** @returns {Control} */
function nightPicker() {
  const { comparisons } = DATA.head;
  const options = comparisons.map(({ key }) => element("option", { value: key }, [key]));
  const select = element("select", { name: "night" }, options.reverse());
  select.addEventListener("change", () => navigate((next) => next.set("night", select.value)));
  const update = () => {
    select.value = comparisons[comparison].key;
    document.querySelectorAll("#changes .comparison").forEach((node, index) => {
      node.toggleAttribute("hidden", index !== comparison);
    });
  };
  return { node: element("label", {}, ["Compare", select]), update };
}
