// The table of test × cell for each kernel that has tests.

const TEST_ROWS_AT_ONCE = 30;
/** More columns than this would make the page slow, and nobody could read them. */
const MAX_TEST_COLUMNS = 250;
/** A table with more columns is drawn only when it is in sight, and not for every typed letter. */
const WIDE_TABLE_COLUMNS = 40;
const TYPING_PAUSE_MS = 250;
const TEST_QUERY = "tests.find";

/**
 * @typedef {object} TestRow
 * @property {string} name
 * @property {(string | undefined)[]} outcomes For each cell; undefined where it lacks the test.
 * @property {boolean} differs
 * @property {number} worst The rank of the worst outcome.
 */

/** @returns {Control} */
function testSearch() {
  const box = element("input", { type: "search", name: TEST_QUERY, placeholder: "Part of a name" });
  // Back should not have to undo each letter.
  const find = () =>
    replaceFragment(
      editedFragment((next) =>
        box.value ? next.set(TEST_QUERY, box.value) : next.delete(TEST_QUERY),
      ),
    );
  let timer = 0;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    if (document.querySelector("#tests .wide")) timer = setTimeout(find, TYPING_PAUSE_MS);
    else find();
  });
  return {
    node: element("label", { class: "search" }, ["Find a test", box]),
    update: () => (box.value = address().get(TEST_QUERY) ?? ""),
  };
}

/** @param {Cell[]} shown */
function drawTestTables(shown) {
  const withTests = shown.filter((cell) => cell.results[0][6]);
  const byKernel = Map.groupBy(withTests, (cell) => nameOn(cell, fieldOf("kernel")));
  const tables = [...byKernel].map(([kernel, cells]) => testTable(kernel, cells));
  const none = element("p", {}, ["No cell that matches has tests."]);
  byId("test-tables").replaceChildren(...(tables.length ? tables : [none]));
}

/**
 * The rows that differ come first, and among equals the worst.
 * @param {Cell[]} cells
 */
function testRows(cells) {
  /** @type {Map<number, TestRow>} */
  const byName = new Map();
  cells.forEach((cell, column) => {
    const tests = testsOf(cell.results[0]);
    tests?.names.forEach((name, position) => {
      let row = byName.get(name);
      if (!row) {
        const outcomes = Array(cells.length).fill(undefined);
        row = { name: testValueAt(name), outcomes, differs: false, worst: Infinity };
        byName.set(name, row);
      }
      row.outcomes[column] = testOutcome(tests, position);
      row.worst = Math.min(row.worst, Number(tests.ranks[position]));
    });
  });
  const query = (address().get(TEST_QUERY) ?? "").trim().toLowerCase();
  const rows = [...byName.values()].filter((row) => row.name.toLowerCase().includes(query));
  for (const row of rows) row.differs = row.outcomes.some((it) => it !== row.outcomes[0]);
  return rows.sort((a, b) => Number(b.differs) - Number(a.differs) || a.worst - b.worst);
}

/** @param {string} kernel @param {Cell[]} all */
function testTable(kernel, all) {
  const worst = new Set(all.toSorted(worstFirst).slice(0, MAX_TEST_COLUMNS));
  const cells = all.filter((cell) => worst.has(cell));
  const rows = testRows(cells);
  const base = gridAddress();
  const varying = AXES.filter((axis) => nameIndexesOn(axis, cells).length > 1);
  const names = cells.map((cell) => cellName(cell, varying) || cellName(cell));

  /** @param {TestRow} row */
  const tableRow = ({ name, outcomes }) => {
    const marks = outcomes.map((outcome, column) => {
      if (!outcome) return element("td", { class: "untested", title: "not reported" });
      const href = linkTo(base, [
        ["cell", cells[column].id],
        ["cell.test", name],
      ]);
      const link = element("a", { href, tabindex: "-1", title: `${names[column]}: ${outcome}` });
      return element("td", { class: outcome }, [link]);
    });
    return element("tr", {}, [element("th", { scope: "row" }, [name]), ...marks]);
  };
  const body = element("tbody");
  const more = button("", () => addRows());
  const addRows = () => {
    const drawn = body.rows.length;
    body.append(...rows.slice(drawn, drawn + TEST_ROWS_AT_ONCE).map(tableRow));
    more.textContent = `Show more (${rows.length - body.rows.length} left)`;
    more.hidden = body.rows.length === rows.length;
  };
  addRows();
  body.querySelector("a")?.setAttribute("tabindex", "0");

  const head = names.map((name) => element("th", { scope: "col" }, [element("span", {}, [name])]));
  const differing = rows.filter((row) => row.differs).length;
  const notes = [
    counted(rows.length, "test"),
    cells.length > 1 && `${differing} not the same in every cell`,
    cells.length < all.length &&
      `the worst ${cells.length} of ${all.length} cells; filter for others`,
  ];
  return element("figure", { class: cells.length > WIDE_TABLE_COLUMNS ? "card wide" : "card" }, [
    element("figcaption", {}, [kernel, " ", mutedText(notes.filter(Boolean).join(" · "))]),
    rows.length > 0 &&
      element("div", { class: "scroller" }, [
        element("table", { "aria-label": `Tests of ${kernel}` }, [
          element("thead", {}, [element("tr", {}, [element("td"), ...head])]),
          body,
        ]),
      ]),
    more,
  ]);
}
