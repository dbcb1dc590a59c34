// Which axes lay out the grids. harness/src/report/layout.rs chooses the default.

/**
 * @typedef {{rows: FilterField[], columns: FilterField[], tables: FilterField[]}} Layout The rows
 *   and the columns have exactly one axis each.
 * @typedef {keyof Layout} Role
 */

/** @type {Role[]} */
const ROLES = ["rows", "columns", "tables"];
const NO_AXIS = "none";

function defaultAxisKeys() {
  const { rows, columns, tables } = DATA.head.layout;
  return [rows, columns, ...tables];
}

/**
 * If the address names an unknown axis, or one axis twice, an unused default axis replaces it.
 * @returns {Layout}
 */
function layout() {
  const free = new Map(AXES.map((axis) => [axis.key, axis]));
  /** @param {string[]} keys @param {number} limit */
  const take = (keys, limit) => {
    const axes = [...new Set(keys)].flatMap((key) => free.get(key) ?? []).slice(0, limit);
    for (const axis of axes) free.delete(axis.key);
    return axes;
  };
  /** @param {Role} role */
  const limit = (role) => (role === "tables" ? AXES.length - 2 : 1);
  /** @type {Layout} */
  const chosen = { rows: [], columns: [], tables: [] };
  /** @type {((role: Role) => FilterField[])[]} */
  const sources = [
    (role) => take(address().get(role)?.split(",") ?? [], limit(role)),
    (role) => take([DATA.head.layout[role]].flat(), limit(role)),
    () => take([...defaultAxisKeys(), ...free.keys()], 1),
  ];
  const roles = ROLES.filter((role) => role !== "tables" || address().get(role) !== NO_AXIS);
  for (const source of sources) {
    for (const role of roles) if (!chosen[role].length) chosen[role] = source(role);
  }
  return chosen;
}

/** @param {FilterField[]} axes */
function layoutValue(axes) {
  return axes.map((axis) => axis.key).join() || NO_AXIS;
}

/** @param {Role} role @returns {Control} */
function axisPicker(role) {
  const axes = AXES.filter((axis) => axis.stated || defaultAxisKeys().includes(axis.key));
  const select = element("select", { name: role });
  select.addEventListener("change", () => {
    const before = layout();
    const taken = select.value.split(",");
    const spare = [...before[role], ...axes.filter((axis) => !isInLayout(axis, before))].filter(
      (axis) => !taken.includes(axis.key),
    );
    navigate((next) => {
      for (const other of ROLES) {
        // Taking another role's axis swaps the two.
        const swapped = before[other].flatMap((axis) =>
          taken.includes(axis.key) ? spare.splice(0, other === role ? 0 : 1) : axis,
        );
        next.set(other, other === role ? select.value : layoutValue(swapped));
      }
    });
  });
  const update = () => {
    const current = layout()[role];
    const choices = axes.map((axis) => [axis]);
    if (role === "tables") choices.push(DATA.head.layout.tables.map(fieldOf), []);
    const titles = new Map([...choices, current].map((it) => [layoutValue(it), layoutTitle(it)]));
    select.replaceChildren(
      ...[...titles].map(([value, title]) => element("option", { value }, [title])),
    );
    select.value = layoutValue(current);
  };
  const title = role === "tables" ? "Split by" : capitalised(role);
  return { node: element("label", {}, [title, select]), update };
}

/** @param {FilterField} axis @param {Layout} layout */
function isInLayout(axis, layout) {
  return ROLES.some((role) => layout[role].includes(axis));
}

/** @param {FilterField[]} axes */
function layoutTitle(axes) {
  return capitalised(axes.map((axis) => axis.title).join(" and ") || "nothing");
}
