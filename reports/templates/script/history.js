// Each cell's strip of nights, and the list of cells whose verdict has turned.

const TURNS_LISTED = 100;

/** @param {Cell} cell @returns {Night[]} */
function nightsOf(cell) {
  return cell.history.map((ref) => /** @type {Night} */ (pooled(ref)));
}

/** The place of the last night whose verdict differs from the one before, or -1. @param {Cell} cell */
function lastTurn(cell) {
  return nightsOf(cell).findLastIndex((night) => night?.turned);
}

/** @param {Cell} cell */
function strip(cell) {
  const nights = nightsOf(cell).map((night, place) => {
    const look = night
      ? `${night.outcome} ${night.device}${night.turned ? " turned" : ""}`
      : "untested";
    const title = `${DATA.head.nights[place]}: ${night?.text ?? "untested"}`;
    return element("span", { class: `night ${look}`, role: "img", title });
  });
  return element("span", { class: "strip" }, nights);
}

/** @param {Cell} cell */
function turnNote(cell) {
  const place = lastTurn(cell);
  return quiet(place < 0 ? "never changed" : `changed on ${DATA.head.nights[place]}`);
}

/** @param {Cell[]} shown */
function drawTurns(shown) {
  if (!DATA.head.nights.length) return;
  const turns = shown
    .map((cell) => ({ cell, place: lastTurn(cell) }))
    .filter(({ place }) => place >= 0);
  const base = gridAddress();
  const rows = turns
    .sort((a, b) => b.place - a.place)
    .slice(0, TURNS_LISTED)
    .map(({ cell }) =>
      element("li", {}, [
        element("a", { href: cellLink(cell.id, base) }, [cellName(cell)]),
        strip(cell),
        turnNote(cell),
      ]),
    );
  const rest = turns.length - rows.length;
  byId("turns").replaceChildren(
    element("h3", {}, [turns.length ? "Cells whose verdict changed" : "No verdict changed"]),
    element("ul", { class: "rows" }, [
      ...rows,
      rest > 0 && element("li", {}, [`and ${rest} more; filter to see them`]),
    ]),
  );
}
