// The tests of one result, and their list in the panel.

const TESTS_LISTED = 100;

/**
 * @typedef {object} Tests
 * @property {number[]} names For each test, the index of its name in `test_pool`.
 * @property {string} ranks For each test, a digit that is an index into `head.outcomes`.
 * @property {Map<number, number>} messages From a test's position to an index into `test_pool`.
 */

/**
 * @template T
 * @param {number} index
 * @returns {T}
 */
function testValueAt(index) {
  return /** @type {T} */ (DATA.test_pool[index]);
}

/** @param {Result} result @returns {Tests | null} */
function testsOf([, , , , , , packed]) {
  if (!packed) return null;
  const [names, ranks, messages] = packed;
  return { names: testValueAt(names), ranks: testValueAt(ranks), messages: new Map(messages) };
}

/** @param {Tests} tests @param {number} position */
function testOutcome(tests, position) {
  return DATA.head.outcomes[Number(tests.ranks[position])];
}

/**
 * The test that the address names, and then those that did not pass, from the worst on.
 * @param {Result} result @returns {Child}
 */
function testSection(result) {
  const tests = testsOf(result);
  if (!tests) return null;
  const chosen = address().get("cell.test");
  const positions = [...tests.names.keys()].sort(
    (a, b) => Number(tests.ranks[a]) - Number(tests.ranks[b]),
  );
  const byOutcome = Map.groupBy(positions, (position) => testOutcome(tests, position));
  const totals = [...byOutcome].map(([outcome, { length }]) => `${length} ${outcome}`);
  const first = positions.filter((position) => testValueAt(tests.names[position]) === chosen);
  const rest = positions.filter((position) => testOutcome(tests, position) !== "pass");
  const listed = [...new Set([...first, ...rest])];
  const rows = listed.slice(0, TESTS_LISTED).map((position) => testRow(tests, position));
  if (first.length) rows[0].classList.add("chosen");
  const unlisted = listed.length - rows.length;
  return section(`Tests: ${totals.join(", ")}`, [
    element("ul", { class: "rows tests" }, [
      ...rows,
      unlisted > 0 && element("li", {}, [`and ${unlisted} more, which are in the table of tests`]),
    ]),
  ]);
}

/** @param {Tests} tests @param {number} position */
function testRow(tests, position) {
  const outcome = testOutcome(tests, position);
  const message = tests.messages.get(position);
  return element("li", {}, [
    element("span", { class: `chip ${outcome}` }, [element("b", {}, [outcome])]),
    element("code", {}, [/** @type {string} */ (testValueAt(tests.names[position]))]),
    message !== undefined && element("pre", {}, [/** @type {string} */ (testValueAt(message))]),
  ]);
}
