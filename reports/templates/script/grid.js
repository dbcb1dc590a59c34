// The grids for any choice of axes. harness/src/report/grid.rs draws the first view in the same way.

const NOTES_SHOWN = 2;
const FAILURES = ["fail", "crash", "timeout"];

/** @param {Cell[]} shown */
function drawGrids(shown) {
  const {
    rows: [rows],
    columns: [columns],
    tables,
  } = layout();
  const axes = [...tables, rows, columns];
  /** @param {Cell} cell */
  const position = (cell) => axes.map((axis) => cell.nameIndexes[axis.index]).join();
  const tiles = Map.groupBy(shown, position);
  const unfiltered = shown.length === CELLS.length ? tiles : Map.groupBy(CELLS, position);
  const base = gridAddress();

  /** @param {number[]} nameIndexes */
  const tileAt = (nameIndexes) => {
    const cells = tiles.get(nameIndexes.join());
    const all = unfiltered.get(nameIndexes.join());
    if (!all) return element("td", { class: "untested" }, ["untested"]);
    if (!cells) return element("td", { class: "filtered" });
    const [first] = cells;
    const href = cells.length > 1 ? tileLink(first, axes, base) : cellLink(first.id, base);
    return tile(cells, all, href);
  };
  const down = nameIndexesOn(rows, shown);
  if (rows.newest_first) down.reverse();
  const across = nameIndexesOn(columns, shown);

  /** @param {Cell} cell One of the grid's cells. */
  const figure = (cell) => {
    const table = tables.map((axis) => cell.nameIndexes[axis.index]);
    const caption = tables.map((axis) => heading(axis, nameOn(cell, axis))).join(", ");
    const head = element("tr", {}, [
      element("td"),
      ...across.map((index) => header("col", columns, index)),
    ]);
    const body = down.map((row) =>
      element("tr", {}, [
        header("row", rows, row),
        ...across.map((column) => tileAt([...table, row, column])),
      ]),
    );
    const parts = [
      element("caption", {}, [element("span", {}, [caption || "All together"])]),
      element("thead", {}, [head]),
      element("tbody", {}, body),
    ];
    const node = element("figure", { class: "scroller" }, [element("table", {}, parts)]);
    node.querySelector("a")?.setAttribute("tabindex", "0");
    return node;
  };
  const figures = splitBy(tables, shown).map(([first]) => figure(first));
  byId("grids").replaceChildren(
    ...(shown.length ? figures : [element("p", {}, ["No cell matches."])]),
  );
}

/**
 * The cells of each combination of names on these axes, in the order of the names.
 * @param {FilterField[]} axes @param {Cell[]} cells @returns {Cell[][]}
 */
function splitBy([axis, ...rest], cells) {
  if (!axis) return cells.length ? [cells] : [];
  const groups = [...Map.groupBy(cells, (cell) => cell.nameIndexes[axis.index])];
  return groups.sort(([a], [b]) => a - b).flatMap(([, group]) => splitBy(rest, group));
}

/** @param {FilterField} axis @param {Cell[]} cells */
function nameIndexesOn(axis, cells) {
  return [...new Set(cells.map((cell) => cell.nameIndexes[axis.index]))].sort((a, b) => a - b);
}

/** @param {"row" | "col"} scope @param {FilterField} axis @param {number} index */
function header(scope, axis, index) {
  return element("th", { scope }, [heading(axis, axis.names[index])]);
}

/** @param {Cell} cell @param {FilterField[]} axes @param {string} base */
function tileLink(cell, axes, base) {
  return linkTo(
    base,
    axes.map((axis) => [`at.${axis.key}`, nameOn(cell, axis)]),
  );
}

/**
 * Says what the filters hide of a tile, so that one that passes in part cannot look as if all did.
 * @param {Cell[]} cells @param {Cell[]} all
 */
function hiddenNote(cells, all) {
  const shown = new Set(cells);
  const hidden = all.filter((cell) => !shown.has(cell)).sort(worstFirst);
  const outcomes = new Set(hidden.map((cell) => cell.label.outcome));
  const failed = hidden.filter((cell) => FAILURES.includes(cell.label.outcome)).length;
  const what =
    outcomes.size === 1
      ? `${[...outcomes][0]} hidden`
      : `hidden${failed ? `, ${failed} fail` : ""}`;
  return element("em", { class: hidden[0].label.outcome }, [`${hidden.length} ${what}`]);
}

/** @param {Cell[]} cells @param {Cell[]} all Those too that the filters hide. @param {string} href */
function tile(cells, all, href) {
  const labels = cells.toSorted(worstFirst).map((cell) => cell.label);
  const { outcome, device } = labels[0];
  const failures = labels.filter((label) => FAILURES.includes(label.outcome));
  const failuresDiffer = failures.some((label) => label.outcome !== outcome);
  const word = failuresDiffer ? "fail" : outcome;
  const count = (failuresDiffer ? failures : labels.filter((label) => label.outcome === outcome))
    .length;
  const share = count === labels.length ? `${count} ` : `${count} of ${labels.length} `;
  const noted = labels.filter((label) => label.outcome !== "pass" || outcome === "pass");
  const notes = [...new Set(noted.map((label) => label.note).filter(Boolean))];
  if (notes.length > NOTES_SHOWN) notes.push(`+${notes.splice(NOTES_SHOWN).length} more`);
  if (cells.some(isDisputed)) notes.push("results differ");

  const head = element("b", {}, [labels.length > 1 ? share + word : word]);
  const link = element("a", { href, tabindex: "-1" }, [
    head,
    ...notes.flatMap((note) => [element("br"), note]),
  ]);
  const node = element("td", { class: `${outcome} ${device}` }, [link]);
  if (noted.length < labels.length) node.classList.add("mixed");
  if (cells.length < all.length) link.append(element("br"), hiddenNote(cells, all));
  if (cells.some((cell) => changesOf(cell).length)) node.classList.add("changed");
  return node;
}
