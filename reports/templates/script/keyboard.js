// Moving the focus in tables, and from one part of the page to another.

const TILE_GAP = 8;
/** @type {Record<string, [rows: number, columns: number]>} */
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/**
 * Each grid is one stop for Tab. The arrow keys move inside it, and skip empty tiles.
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

/**
 * The browser scrolls only the link's text into sight, and may leave it under the row's heading.
 * @param {FocusEvent} event
 */
function revealFocusedTile({ target }) {
  if (!(target instanceof HTMLAnchorElement) || !target.matches(":focus-visible")) return;
  const scroller = target.closest(".scroller");
  const heading = target.closest("tr")?.querySelector("th");
  if (!(scroller instanceof HTMLElement) || !heading) return;
  scroller.style.scrollPaddingLeft = `${heading.offsetWidth + TILE_GAP}px`;
  target.closest("td")?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** @param {string} id */
function moveFocusTo(id) {
  const part = byId(id);
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
  part.scrollIntoView();
}
