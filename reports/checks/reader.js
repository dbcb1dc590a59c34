// What a reader does with a report, for the scenarios.

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page @param {string} selector */
export const texts = (page, selector) => page.locator(selector).allInnerTexts();

/** @param {Page} page @param {RegExp} expected */
export async function panelShows(page, expected) {
  await page.locator("dialog[open]", { hasText: expected }).waitFor();
}

/** @param {Page} page @param {string} title @param {string} name */
export async function checkFilter(page, title, name) {
  await page.locator(".filter summary", { hasText: title }).click();
  await page.locator(`.filter[open] input[value="${name}"]`).check();
  await page.keyboard.press("Escape");
}

/** @param {Page} page */
export function tiles(page) {
  return page
    .locator("#grids :is(caption, th, td)")
    .evaluateAll((all) =>
      all.map((tile) => `${tile.className.replace(" changed", "")}: ${tile.textContent}`),
    );
}

/** @param {Page} page @param {string} fragment */
export async function visit(page, fragment) {
  await page.goto(`${page.url().split("#")[0]}#${fragment}`);
  await page.reload();
}

/** @param {Page} page @param {string} expected Such as "2 of 13 cells". */
export async function shows(page, expected) {
  await page.locator("#shown").getByText(expected, { exact: true }).waitFor();
}

/** Closes the panel, and waits until the address says so. @param {Page} page */
export async function closePanel(page) {
  await page.keyboard.press("Escape");
  await page.waitForFunction(() => !/[#&](cell|at\.)/.test(location.hash));
}
