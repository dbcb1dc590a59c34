// The grids for any choice of axes. harness/src/report/grid.rs draws the first view in the same way.

const NOTES_SHOWN = 2;
const FAILURES = ["fail", "crash", "timeout"];

/** @type {Record<string, [rows: number, columns: number]>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** @param {Cell[]} shown */
function drawGrids(shown) {
  const { rows, columns, tables } = layout();
  const axes = tables ? [tables, rows, columns] : [rows, columns];
  /** @param {Cell} cell */
  const position = (cell) => axes.map((axis) => cell.nameIndexes[axis.index]).join();
  const tiles = Map.groupBy(shown, position);
  const tested = new Set(CELLS.map(position));
  const base = gridAddress();

  /** @param {number[]} nameIndexes */
  const tileAt = (nameIndexes) => {
    const cells = tiles.get(nameIndexes.join());
    if (cells) {
      const [first] = cells;
      const href = cells.length > 1 ? tileLink(first, axes, base) : cellLink(first.id, base);
      return tile(cells, href);
    }
    const isFiltered = tested.has(nameIndexes.join());
    return element("td", { class: isFiltered ? "filtered" : "untested" }, [
      !isFiltered && "untested",
    ]);
  };
  // The newest release is at the top.
  const down =
    rows.key === "kernel" ? nameIndexesOn(rows, shown) : nameIndexesOn(rows, shown).reverse();
  const across = nameIndexesOn(columns, shown);

  /** @param {string} caption @param {number[]} table */
  const figure = (caption, table) => {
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
      element("caption", {}, [caption]),
      element("thead", {}, [head]),
      element("tbody", {}, body),
    ];
    const node = element("figure", {}, [element("table", {}, parts)]);
    node.querySelector("a")?.setAttribute("tabindex", "0");
    return node;
  };
  const figures = tables
    ? nameIndexesOn(tables, shown).map((index) =>
        figure(heading(tables, tables.names[index]), [index]),
      )
    : [figure("All together", [])];
  byId("grids").replaceChildren(
    ...(shown.length ? figures : [element("p", {}, ["No cell matches."])]),
  );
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

/** @param {Cell[]} cells @param {string} href */
function tile(cells, href) {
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
  if (labels.some((label) => label.disputed)) notes.push("results differ");

  const head = element("b", {}, [labels.length > 1 ? share + word : word]);
  const link = element("a", { href, tabindex: "-1" }, [
    head,
    ...notes.flatMap((note) => [element("br"), note]),
  ]);
  const node = element("td", { class: `${outcome} ${device}` }, [link]);
  if (noted.length < labels.length) node.classList.add("mixed");
  if (cells.some((cell) => cell.changes.length)) node.classList.add("changed");
  return node;
}

/**
 * Each grid is one stop for Tab. The arrow keys move inside it, and skip empty tiles.
 * @param {KeyboardEvent} event
 */
function moveInGrid(event) {
  const from = event.target;
  if (!(from instanceof HTMLAnchorElement) || !Object.hasOwn(ARROWS, event.key) || event.altKey)
    return;
  event.preventDefault();
  const links = [...(from.closest("table")?.querySelectorAll("a") ?? [])];
  const [down, across] = ARROWS[event.key];
  const ahead =
    down + across > 0
      ? links.slice(links.indexOf(from) + 1)
      : links.slice(0, links.indexOf(from)).reverse();
  const column = from.closest("td")?.cellIndex;
  const to = ahead.find((link) => across !== 0 || link.closest("td")?.cellIndex === column);
  if (!to) return;
  from.tabIndex = -1;
  to.tabIndex = 0;
  to.focus();
}
