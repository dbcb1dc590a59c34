// The choice of axes, and the filters. They are built once and then follow the address, so that
// the keyboard's focus stays where it is.

/** @typedef {{node: HTMLElement, update: () => void}} Control */

/** @returns {(shown: Cell[]) => void} Brings the controls up to date. */
function buildControls() {
  const layoutControls = ROLES.map(axisPicker);
  if (CELLS.some((cell) => cell.changes.length)) layoutControls.push(changedSwitch());
  const filters = FILTER_FIELDS.filter((field) => field.stated && field.names.length > 1).map(
    filter,
  );
  const clear = button("Clear filters", clearFilters);
  const count = element("span", { id: "shown", class: "quiet", role: "status" });

  byId("controls").append(
    element("div", {}, [...layoutControls.map((control) => control.node), count]),
    element("div", { role: "group", "aria-label": "Filters" }, [
      ...filters.map((control) => control.node),
      clear,
    ]),
  );
  byId("controls").hidden = false;

  return (shown) => {
    for (const control of [...layoutControls, ...filters]) control.update();
    clear.hidden = !filterKeys().some((key) => address().has(key));
    count.textContent = `${shown.length} of ${CELLS.length} cells`;
  };
}

function filterKeys() {
  return ["changed", ...FILTER_FIELDS.map((field) => field.key)];
}

function clearFilters() {
  navigate((next) => filterKeys().forEach((key) => next.delete(key)));
}

/** @param {Role} role @returns {Control} */
function axisPicker(role) {
  const axes = AXES.filter(
    (axis) => axis.stated || Object.values(defaultLayout()).includes(axis.key),
  );
  const select = element("select", { name: role }, [
    ...axes.map((axis) => element("option", { value: axis.key }, [capitalised(axis.title)])),
    role === "tables" && element("option", { value: NO_AXIS }, ["Nothing"]),
  ]);
  select.addEventListener("change", () => {
    const before = layout();
    navigate((next) => {
      // Taking another role's axis swaps the two.
      const other = ROLES.find((other) => before[other]?.key === select.value);
      const spare = axes.find((axis) => !Object.values(before).includes(axis));
      if (other) next.set(other, (before[role] ?? spare)?.key ?? NO_AXIS);
      next.set(role, select.value);
    });
  });
  return {
    node: element("label", {}, [role === "tables" ? "Split by" : capitalised(role), select]),
    update: () => (select.value = layout()[role]?.key ?? NO_AXIS),
  };
}

/** @returns {Control} */
function changedSwitch() {
  const box = element("input", { type: "checkbox", name: "changed" });
  box.addEventListener("change", () => {
    navigate((next) => (box.checked ? next.set("changed", "1") : next.delete("changed")));
  });
  return {
    node: element("label", {}, [box, "Only what changed"]),
    update: () => (box.checked = address().has("changed")),
  };
}

/** @param {FilterField} field @returns {Control} */
function filter(field) {
  const counts = field.names.map(() => 0);
  for (const cell of CELLS) counts[cell.nameIndexes[field.index]] += 1;
  const boxes = field.names.map((value) =>
    element("input", { type: "checkbox", name: field.key, value }),
  );
  const choices = boxes.map((box, index) =>
    element("label", {}, [box, box.value || "none", mutedText(String(counts[index]))]),
  );
  const summary = element("summary");
  const node = element("details", { class: "filter", name: "filter" }, [
    summary,
    element("div", {}, choices),
  ]);
  node.addEventListener("change", () => {
    navigate((next) => {
      next.delete(field.key);
      for (const box of boxes) if (box.checked) next.append(field.key, box.value);
    });
  });
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    node.open = false;
    summary.focus();
  });
  document.addEventListener("click", (event) => {
    if (!event.composedPath().includes(node)) node.open = false;
  });
  const update = () => {
    const names = address().getAll(field.key);
    for (const box of boxes) box.checked = names.includes(box.value);
    const chosen = names.map((name) => name || "none").join(", ");
    summary.textContent = capitalised(field.title) + (chosen && `: ${chosen}`);
    node.classList.toggle("active", names.length > 0);
  };
  return { node, update };
}
