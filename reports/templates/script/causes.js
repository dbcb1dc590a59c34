// The causes of the cells that the filters leave. harness/src/report/causes.rs lists those of all
// cells in the same way, and a browser test checks that the two agree.

const SHORTEST_RANGE = 3;
const PARTIAL = "partial";
const UNLISTED = "rest";

/** @param {Cell[]} shown */
function drawCauses(shown) {
  const cards = document.querySelector("#causes .cards");
  if (!cards) return;
  const cause = fieldOf("cause");
  const groups = Map.groupBy(
    shown.filter((cell) => cell.example),
    (cell) => nameOn(cell, cause),
  );
  const sorted = [...groups].sort(
    ([a, x], [b, y]) =>
      Number(a === PARTIAL) - Number(b === PARTIAL) || y.length - x.length || byText(a, b),
  );
  cards.replaceChildren(...sorted.map(([id, cells]) => causeCard(id, cells)));
  if (!groups.size) cards.append(element("p", {}, ["None among the cells that match."]));
}

/** @param {string} a @param {string} b */
function byText(a, b) {
  return Number(a > b) - Number(a < b);
}

/**
 * The cells of one cause: those behind each example, and those that no example stands for.
 * @param {string} id @param {Cell[]} cells
 */
function examplesOf(id, cells) {
  const alike = [...Map.groupBy(cells, (cell) => cell.example?.[0]).values()];
  alike.sort((a, b) => b.length - a.length || byText(a[0].id, b[0].id));
  const limit = DATA.head.examples_shown[id === PARTIAL ? "partial" : "other"];
  return { examples: alike.slice(0, limit), unlisted: alike.slice(limit).flat() };
}

/** @param {string} id @param {Cell[]} cells */
function causeCard(id, cells) {
  const base = gridAddress();
  const { examples, unlisted } = examplesOf(id, cells);
  /** @param {string} example @param {number} count */
  const moreLink = (example, count) => {
    const href = linkTo(base, [
      ["at.cause", id],
      ["list.example", example],
    ]);
    return element("a", { href, class: "more" }, [`and ${count} more`]);
  };
  const scope = scopeOf(cells);
  return element("article", { class: "card" }, [
    element("h3", {}, [
      element("span", { class: "count" }, [String(cells.length)]),
      " ",
      element("a", { href: settingLink("cause", id), "data-then": "results" }, [id]),
    ]),
    scope !== "" && element("p", { class: "quiet" }, [scope]),
    ...examples.map(([cell, ...others], index) =>
      exampleNote(cell, base, others.length ? moreLink(String(index), others.length) : null),
    ),
    unlisted.length > 0 && element("p", {}, [moreLink(UNLISTED, unlisted.length)]),
  ]);
}

/** @param {Cell} cell @param {string} base @param {HTMLElement | null} more */
function exampleNote(cell, base, more) {
  /** @type {Explanation} */
  const { summary, notes } = valueAt(cell.example?.[1] ?? -1);
  return element("div", { class: "example" }, [
    element("p", {}, [
      element("a", { href: cellLink(cell.id, base) }, [statedName(cell)]),
      more && " ",
      more,
      ": ",
      ...prose(summary ?? verdictOf(cell)[2]),
    ]),
    messageBlock(valueAt(cell.results[0][1])),
    ...notes.map(([label, text]) => labelled(label, text)),
  ]);
}

/**
 * Such as "ROCm 6.0, 6.1 · LLVM 22". An axis is left out if the cells have all of its names, or
 * if none of them states it.
 * @param {Cell[]} cells
 */
function scopeOf(cells) {
  const narrowed = AXES.flatMap((axis) => {
    if (!axis.stated || !cells.some((cell) => states(cell, axis))) return [];
    const indexes = nameIndexesOn(axis, cells);
    return indexes.length < axis.names.length ? `${axis.title} ${ranges(axis, indexes)}` : [];
  });
  return narrowed.join(" · ");
}

/**
 * Such as "9 to 12, 15".
 * @param {FilterField} axis @param {number[]} indexes
 */
function ranges(axis, indexes) {
  /** @type {string[][]} */
  const runs = [];
  indexes.forEach((index, at) => {
    if (!axis.consecutive[index] || indexes[at - 1] !== index - 1) runs.push([]);
    runs.at(-1)?.push(axis.names[index]);
  });
  const text = (/** @type {string[]} */ run) =>
    run.length < SHORTEST_RANGE ? run.join(", ") : `${run[0]} to ${run.at(-1)}`;
  return runs.map(text).join(", ");
}
