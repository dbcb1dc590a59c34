// Scenarios in which the page could hide or distort an answer.

import assert from "node:assert/strict";
import { checkFilter, closePanel, panelShows, shows, texts, visit } from "./reader.js";

/** @type {Record<string, (page: import("playwright-core").Page) => Promise<void>>} */
export const ANSWERS = {
  async edited_kernel(page) {
    await page.locator("#changes").getByRole("link").click();
    await panelShows(page, /source twice.cl: \w{12} → \w{12}.*code object: \w{12} → \w{12}/);
    const stages = await texts(page, "dialog .stage-line b");
    assert.deepEqual(stages.slice(0, 4), ["compile", "codegen (opt)", "codegen (llc)", "link"]);
  },

  async audit(page) {
    const rows = await page.locator("#audit table").innerText();
    assert.match(rows, /gfx1030[^]*covered[^]*gfx1031[^]*missing[^]*VERSION=10\.3\.0/);
    await page.setViewportSize({ width: 390, height: 800 });
    const advice = await page.locator("#audit").getByText("10.3.0").boundingBox();
    assert.ok(advice && advice.x + advice.width <= 390);
    await page.locator("#grids td.fail a").click();
    await panelShows(page, /library-lacks-gpu/);
    assert.equal(await page.locator("#rerun").count(), 0);
  },

  async findings(page) {
    const both = /ds_write_b32 v[^]*swap\.cl:4[^]*ds_read_b32 v[^]*swap\.cl:6[^]*wave \d, lane \d/;
    assert.match(await page.locator("#findings").innerText(), both);
    await page.locator("#findings").getByRole("link").first().click();
    await panelShows(page, both);
  },

  async hidden_by_a_filter(page) {
    await visit(page, "outcome=pass&target=gfx90a&rocm=6.3");
    assert.deepEqual(await texts(page, "#grids td[class]"), ["pass\nemulator\n1 timeout hidden"]);
  },

  async what_works(page) {
    assert.deepEqual(await texts(page, "#works .sets li"), [
      "ROCm 6.3 with LLVM 22",
      "on the virtual GPU",
    ]);
    assert.deepEqual(await texts(page, "#works dd > span"), [
      "ROCm 6.3 with LLVM 22 on hardware",
      "ROCm 6.1 with LLVM 19 on the virtual GPU",
      "ROCm 6.3 with LLVM 22",
      "on the virtual GPU",
    ]);
  },

  async own_axes(page) {
    assert.deepEqual(await texts(page, "caption"), ["gfx90a", "gfx942"]);
    const headings = ["triton 3.4", "triton 3.9", "add", "matmul"];
    assert.deepEqual(await texts(page, "#grids figure:first-child th"), headings);
    assert.match(await page.locator("#causes").innerText(), /matmul[^]*lacks v_mfma_f32/);
    await page.selectOption("[name=tables]", "triton");
    assert.deepEqual(await texts(page, "caption"), ["triton 3.4", "triton 3.9"]);
    assert.deepEqual(await texts(page, "#grids figure:first-child [scope=col]"), [
      "gfx90a",
      "gfx942",
    ]);
  },

  async causes(page) {
    const listed = async () => {
      await panelShows(page, /more with/);
      const names = await texts(page, "dialog li a");
      await closePanel(page);
      return names.map((name) => name.match(/LLVM (\d+)/)?.[1]);
    };
    const more = page.locator("#causes").getByRole("link", { name: /^and \d more$/ });
    await more.first().click();
    assert.deepEqual(await listed(), ["11", "12"]);
    await more.last().click();
    assert.deepEqual(await listed(), ["15", "16"]);

    await checkFilter(page, "LLVM", "16");
    assert.deepEqual(await texts(page, "#causes pre"), ["e"]);
    assert.deepEqual(await texts(page, "#causes .count"), ["1"]);
    await page.getByRole("button", { name: "Clear filters" }).click();

    await page.getByRole("link", { name: /The matrix expects another result/ }).click();
    await shows(page, "1 of 7 cells");
    await page.locator("#grids a").click();
    await panelShows(page, /LLVM 13.*expects the outcome pass/);
  },

  async plain_messages(page) {
    const card = await page.locator("#causes .example").innerText();
    assert.match(
      card,
      /llvm-17\/bin\/llc: refused\s+Fix: Pass -v5\.\s+Tried: passes with v5\s+Also/,
    );
    assert.deepEqual(await texts(page, "#causes code"), ["-v5"]);
    await page.locator("#grids a").click();
    const [first] = await texts(page, "dialog .cause");
    assert.match(first, /Fix: Pass -v5\.\s+Tried: passes with v5$/);
    assert.doesNotMatch(await page.locator("dialog").innerText(), /`|releases\//);
  },

  async theme(page) {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.getByRole("button", { name: "Light or dark" }).click();
    await page.reload();
    assert.notEqual(await background(), light);
  },
};
