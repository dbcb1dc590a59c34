// The panel that the address opens: one cell, or a list of cells such as those of a tile.

const PANEL = /** @type {HTMLDialogElement} */ (byId("detail"));

/** @param {Cell[]} shown */
function drawPanel(shown) {
  const now = address();
  const id = now.get("cell");
  const cell = CELLS.find((cell) => cell.id === id);
  const list = listedCells(shown);
  let problem = "";
  if (cell) {
    now.delete("cell");
    now.delete("cell.test");
    const back = list && element("a", { href: `#${now}` }, [`← All of ${list.title}`]);
    openPanel(statedName(cell), [back && element("p", {}, [back]), ...cellDetail(cell)]);
  } else if (id === null && list?.cells.length) {
    const rest = AXES.filter((axis) => !now.has(`at.${axis.key}`));
    const rows = list.cells.toSorted(worstFirst).map((cell) => listRow(cell, rest, String(now)));
    openPanel(list.title, [element("ul", { class: "rows" }, rows)]);
  } else {
    if (id !== null) problem = `This report has no cell “${id}”.`;
    else if (list) problem = `No cell matches ${list.title}.`;
    PANEL.close();
  }
  byId("not-found").textContent = problem;
  byId("not-found").hidden = !problem;
  if (problem) byId("not-found").scrollIntoView({ block: "nearest" });
}

/**
 * The list that the address opens, if any.
 * @param {Cell[]} shown
 */
function listedCells(shown) {
  const now = address();
  const fixed = FILTER_FIELDS.filter((field) => now.has(`at.${field.key}`));
  if (!fixed.length) return null;
  const title = fixed.map((field) => heading(field, now.get(`at.${field.key}`) ?? "")).join(", ");
  const cells = matching(shown, "at.");
  const example = now.get("list.example");
  if (example === null) return { title, cells };
  const { examples, unlisted } = examplesOf(now.get("at.cause") ?? "", cells);
  // The link says "and N more", so the example itself is not among them.
  const more = example === UNLISTED ? unlisted : (examples[Number(example)]?.slice(1) ?? []);
  return { title: `${more.length} more with ${title}`, cells: more };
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

/** @param {Cell} cell @param {FilterField[]} axes @param {string} base */
function listRow(cell, axes, base) {
  const name = cellName(
    cell,
    axes.filter((axis) => states(cell, axis)),
  );
  const causes = cell.results[0][2].map((index) => /** @type {Cause} */ (valueAt(index)).id);
  return element("li", {}, [
    element("a", { href: cellLink(cell.id, base) }, [name || cell.id]),
    causes.length > 0 && mutedText(causes.join(", ")),
    isDisputed(cell) && mutedText("results differ"),
    cell.history.length > 0 && historyStrip(cell),
    chip(verdictOf(cell)),
  ]);
}

/** @param {Cell} cell @returns {Child[]} */
function cellDetail(cell) {
  const [main, ...others] = cell.results;
  return [
    isDisputed(cell) &&
      element("p", { class: "notice" }, ["Runners or devices disagree on this cell."]),
    ...cell.results.map(verdictLine),
    ...explanation(main),
    ...cell.changes.map(changeNote),
    testSection(main),
    cell.history.length > 0 && section("History", [historyStrip(cell), " ", lastChangeNote(cell)]),
    ...(DATA.head.rerun ? [section("Run it again", [copyable(rerunCommand(cell))])] : []),
    ...evidence(main),
    ...others.map(otherResult),
    element("p", {}, [mutedText(`Cell id: ${cell.id}`)]),
  ];
}

/** @param {Change} change */
function changeNote([index, title, transition, details, differences]) {
  const none = "No recorded source, object, version, image or driver differs.";
  return section(`Listed under ${title} ${DATA.head.comparisons[index].when}`, [
    ...[transition, ...details].map((line) => element("p", {}, prose(line))),
    bulletList(differences.length ? differences : [none]),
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
