// The choice of axes, and the filters. They are built once and then follow the address, so that
// the keyboard's focus stays where it is.

/** @typedef {{node: HTMLElement, update: () => void}} Control */

/** @returns {(shown: Cell[]) => void} Brings the controls up to date. */
function buildControls() {
  const layoutControls = ROLES.map(axisPicker);
  if (CELLS.some((cell) => cell.changes.length)) layoutControls.push(changedSwitch());
  const unstated = AXES.filter((axis) => !axis.stated).map((axis) => axis.key);
  const useful = FILTERS.filter(({ key, names }) => names.length > 1 && !unstated.includes(key));
  const filters = useful.map(filterControl);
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
  return ["changed", ...FILTERS.map((filter) => filter.key)];
}

function clearFilters() {
  navigate((next) => filterKeys().forEach((key) => next.delete(key)));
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

/** @param {Filter} field @returns {Control} */
function filterControl(field) {
  const boxes = field.names.map((value) =>
    element("input", { type: "checkbox", name: field.key, value }),
  );
  const counts = boxes.map(() => mutedText(""));
  const choices = boxes.map((box, index) =>
    element("label", {}, [box, box.value || "none", counts[index]]),
  );
  const summary = element("summary");
  const node = element("details", { class: "filter", name: "filter" }, [
    summary,
    element("div", {}, choices),
  ]);
  // The changes are those of the chosen night, so the cells are counted each time.
  summary.addEventListener("click", () => {
    const byName = Map.groupBy(CELLS.flatMap(field.namesOf), (name) => name);
    field.names.forEach(
      (name, at) => (counts[at].textContent = `${byName.get(name)?.length ?? 0}`),
    );
  });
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
    const meant = namesMeant(field, names);
    for (const box of boxes) box.checked = meant.includes(box.value);
    const chosen = names.map((name) => name || "none").join(", ");
    summary.textContent = capitalised(field.title) + (chosen && `: ${chosen}`);
    node.classList.toggle("active", names.length > 0);
  };
  return { node, update };
}
