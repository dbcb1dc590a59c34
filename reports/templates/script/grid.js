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
  const spot = (cell) => axes.map((axis) => cell.places[axis.index]).join();
  const tiles = Map.groupBy(shown, spot);
  const tested = new Set(CELLS.map(spot));
  const base = gridAddress();

  /** @param {number[]} places */
  const tileAt = (places) => {
    const cells = tiles.get(places.join());
    if (cells)
      return tile(
        cells,
        cells.length > 1 ? tileLink(cells[0], axes, base) : cellLink(cells[0].id, base),
      );
    const isFiltered = tested.has(places.join());
    return element("td", { class: isFiltered ? "filtered" : "untested" }, [
      !isFiltered && "untested",
    ]);
  };
  // The newest release is at the top.
  const down = rows.key === "kernel" ? placesOn(rows, shown) : placesOn(rows, shown).reverse();
  const across = placesOn(columns, shown);

  /** @param {string} caption @param {number[]} table */
  const figure = (caption, table) => {
    const head = element("tr", {}, [
      element("td"),
      ...across.map((place) => header("col", columns, place)),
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
    const made = element("figure", {}, [element("table", {}, parts)]);
    made.querySelector("a")?.setAttribute("tabindex", "0");
    return made;
  };
  const figures = tables
    ? placesOn(tables, shown).map((place) => figure(heading(tables, tables.names[place]), [place]))
    : [figure("All together", [])];
  byId("grids").replaceChildren(
    ...(shown.length ? figures : [element("p", {}, ["No cell matches."])]),
  );
}

/** @param {Facet} axis @param {Cell[]} cells */
function placesOn(axis, cells) {
  return [...new Set(cells.map((cell) => cell.places[axis.index]))].sort((a, b) => a - b);
}

/** @param {"row" | "col"} scope @param {Facet} axis @param {number} place */
function header(scope, axis, place) {
  return element("th", { scope }, [heading(axis, axis.names[place])]);
}

/** @param {Cell} cell @param {Facet[]} axes @param {string} base */
function tileLink(cell, axes, base) {
  return linkTo(
    base,
    axes.map((axis) => [`at.${axis.key}`, nameOn(cell, axis)]),
  );
}

/** @param {Cell[]} cells @param {string} href */
function tile(cells, href) {
  const marks = cells.toSorted(worstFirst).map((cell) => cell.mark);
  const { outcome, device } = marks[0];
  const failures = marks.filter((mark) => FAILURES.includes(mark.outcome));
  const isVaried = failures.some((mark) => mark.outcome !== outcome);
  const word = isVaried ? "fail" : outcome;
  const alike = (isVaried ? failures : marks.filter((mark) => mark.outcome === outcome)).length;
  const share = alike === marks.length ? `${alike} ` : `${alike} of ${marks.length} `;
  const major = marks.filter((mark) => mark.outcome !== "pass" || outcome === "pass");
  const notes = [...new Set(major.map((mark) => mark.note).filter(Boolean))];
  if (notes.length > NOTES_SHOWN) notes.push(`+${notes.splice(NOTES_SHOWN).length} more`);
  if (marks.some((mark) => mark.disputed)) notes.push("results differ");

  const head = element("b", {}, [marks.length > 1 ? share + word : word]);
  const link = element("a", { href, tabindex: "-1" }, [
    head,
    ...notes.flatMap((note) => [element("br"), note]),
  ]);
  const made = element("td", { class: `${outcome} ${device}` }, [link]);
  if (major.length < marks.length) made.classList.add("mixed");
  if (cells.some((cell) => cell.changes.length)) made.classList.add("changed");
  return made;
}

/**
 * Each grid is one stop for Tab. The arrow keys move inside it, over the tiles that are empty.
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
