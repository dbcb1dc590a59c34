// Scenarios that follow links, go back, and type addresses.

import assert from "node:assert/strict";
import { checkFilter, closePanel, panelShows, shows, texts, visit } from "./reader.js";

const PHONE = { width: 360, height: 740 };

/** @type {Record<string, (page: import("playwright-core").Page) => Promise<void>>} */
export const NAVIGATION = {
  async any_night(page) {
    const changed = () => page.locator("#changes").innerText();
    assert.match(await changed(), /Fixes[^]*LLVM 22/);
    await page
      .locator("#history")
      .getByRole("link", { name: /2026-03-02/ })
      .click();
    await page.reload();
    assert.match(await changed(), /What changed on 2026-03-02[^]*Regressions[^]*LLVM 19/);
    assert.doesNotMatch(await changed(), /Fixes/);
    await page.getByLabel("Only what changed").check();
    await shows(page, "1 of 2 cells");
    await page.locator("#grids td.changed a").click();
    await panelShows(page, /LLVM 19.*Regressions on 2026-03-02.*pass on the virtual GPU → crash/);
    await closePanel(page);
    await page.getByLabel("Compare").selectOption({ index: 0 });
    assert.match(await changed(), /Fixes/);
  },

  async links_keep_the_view(page) {
    await visit(page, "rows=kernel&target=gfx900");
    await page.getByRole("link", { name: "2 fail", exact: true }).click();
    await page.locator("#causes").getByRole("link", { name: "code-object-too-new" }).click();
    const kept = "#rows=kernel&target=gfx900&outcome=fail&cause=code-object-too-new";
    assert.equal(new URL(page.url()).hash, kept);
  },

  async back(page) {
    await checkFilter(page, "Outcome", "fail");
    await page.locator("#grids a").click();
    await page.locator("dialog").getByRole("link", { name: "saxpy" }).click();
    await panelShows(page, /Run it again/);
    await closePanel(page);
    await page.goBack();
    await shows(page, "13 of 13 cells");
    assert.equal(await page.locator("dialog[open]").count(), 0);
  },

  async typed_addresses(page) {
    for (const status of ["0x1010", "4112", "hsa_status_error_invalid_code_object"]) {
      await visit(page, `status=${status}`);
      assert.equal(await page.locator("[name=status]:checked").count(), 1, status);
      await shows(page, "1 of 13 cells");
    }
    for (const fragment of ["cell=absent", "at.kernel=absent"]) {
      await visit(page, fragment);
      assert.equal(await page.locator("dialog[open]").count(), 0);
      assert.match((await texts(page, "[role=alert]")).join(), /absent/);
    }
  },

  async wide_grid_on_a_phone(page) {
    await page.setViewportSize(PHONE);
    /** @param {string} selector */
    const box = (selector) =>
      page.locator(selector).evaluate((node) => {
        const range = document.createRange();
        range.selectNodeContents(node);
        return (node.matches("caption") ? range : node).getBoundingClientRect().toJSON();
      });
    await page.locator("#grids a").first().focus();
    for (const key of [...Array(6).fill("ArrowRight"), ...Array(6).fill("ArrowLeft")]) {
      await page.keyboard.press(key);
      const [caption, heading, tile] = await Promise.all(
        ["caption", "#grids [scope=row]", "td:focus-within"].map(box),
      );
      assert.ok(caption.left >= 0, "the caption is in sight");
      assert.ok(tile.left >= heading.right && tile.right <= PHONE.width, "the tile is in sight");
    }

    await page.getByRole("link", { name: "Causes", exact: true }).press("Enter");
    await page.keyboard.press("Tab");
    assert.equal(await page.locator("#causes :focus").count(), 1);
  },
};
