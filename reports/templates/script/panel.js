// The panel that the address opens: one cell, or the cells of one tile.

const PANEL = /** @type {HTMLDialogElement} */ (byId("detail"));

/** @param {Cell[]} shown */
function drawPanel(shown) {
  const now = address();
  const fixed = AXES.filter((axis) => now.has(`at.${axis.key}`));
  const tileName = fixed.map((axis) => heading(axis, now.get(`at.${axis.key}`) ?? "")).join(", ");
  const id = now.get("cell");
  const cell = CELLS.find((cell) => cell.id === id);
  if (cell) {
    now.delete("cell");
    now.delete("cell.test");
    const back = element("p", {}, [element("a", { href: `#${now}` }, [`← All of ${tileName}`])]);
    openPanel(cellName(cell), [fixed.length > 0 && back, ...cellDetail(cell)]);
  } else if (id !== null) {
    openPanel(id, [element("p", {}, ["This report has no such cell."])]);
  } else if (fixed.length) {
    const rest = AXES.filter((axis) => !fixed.includes(axis));
    const rows = matching(shown, "at.")
      .toSorted(worstFirst)
      .map((cell) => tileCellRow(cell, rest));
    openPanel(tileName, [element("ul", { class: "rows" }, rows)]);
  } else {
    PANEL.close();
  }
}

/** @param {string} title @param {Child[]} content */
function openPanel(title, content) {
  const close = button("Close", () => PANEL.close());
  PANEL.replaceChildren(
    element("header", {}, [element("h2", { id: "detail-title" }, [title]), close]),
    element("div", {}, content),
  );
  if (!PANEL.open) PANEL.showModal();
  PANEL.scrollTop = 0;
  close.focus();
}

/** @param {Cell} cell @param {FilterField[]} axes */
function tileCellRow(cell, axes) {
  const causes = cell.results[0][2].map((index) => /** @type {Cause} */ (valueAt(index)).id);
  return element("li", {}, [
    element("a", { href: cellLink(cell.id, String(address())) }, [cellName(cell, axes) || cell.id]),
    causes.length > 0 && mutedText(causes.join(", ")),
    cell.label.disputed && mutedText("results differ"),
    cell.history.length > 0 && historyStrip(cell),
    chip(verdictOf(cell)),
  ]);
}

/** @param {Cell} cell @returns {Child[]} */
function cellDetail(cell) {
  const [main, ...others] = cell.results;
  return [
    cell.label.disputed &&
      element("p", { class: "notice" }, ["Runners or devices disagree on this cell."]),
    ...cell.results.map(verdictLine),
    ...explanation(main),
    ...cell.changes.map(changeNote),
    testSection(main),
    cell.history.length > 0 && section("History", [historyStrip(cell), " ", lastChangeNote(cell)]),
    section("Run it again", [copyable(rerunCommand(cell))]),
    ...evidence(main),
    ...others.map(otherResult),
    element("p", {}, [mutedText(`Cell id: ${cell.id}`)]),
  ];
}

/** @param {Change} change */
function changeNote([title, transition, tests, differences]) {
  const items = differences.length
    ? differences
    : ["No recorded version, image or driver differs."];
  return section(`Listed under ${title}`, [
    ...[transition, ...tests].map((line) => element("p", {}, [line])),
    element(
      "ul",
      {},
      items.map((text) => element("li", {}, [text])),
    ),
  ]);
}

/** @param {string} command */
function copyable(command) {
  const text = element("pre", { id: "rerun" }, [command]);
  const copy = button("Copy", async () => {
    // Where the clipboard is refused, as over plain HTTP, the selection is ready for Ctrl-C.
    getSelection()?.selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(command);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
  });
  return element("div", { class: "command" }, [text, copy]);
}
