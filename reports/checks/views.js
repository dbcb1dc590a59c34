// Scenarios that go through each view of the page.

import assert from "node:assert/strict";
import { checkFilter, closePanel, panelShows, shows, texts, tiles, visit } from "./reader.js";

/** @type {Record<string, (page: import("playwright-core").Page) => Promise<void>>} */
export const VIEWS = {
  async pivot_and_filter(page) {
    assert.deepEqual(await texts(page, "caption"), ["gfx900", "gfx90a"]);
    await page.selectOption("[name=rows]", "kernel");
    await page.selectOption("[name=columns]", "target");
    const pivoted = async () => {
      assert.deepEqual(await texts(page, "caption"), ["LLVM 19", "LLVM 22"]);
      assert.deepEqual(await texts(page, "figure:first-child th"), [
        "gfx900",
        "gfx90a",
        "math",
        "saxpy",
      ]);
    };
    await pivoted();
    await page.reload();
    await pivoted();

    await checkFilter(page, "Outcome", "fail");
    assert.deepEqual(await texts(page, "#shown"), ["2 of 13 cells"]);
    await checkFilter(page, "Status", "0x1010 HSA_STATUS_ERROR_INVALID_CODE_OBJECT");
    await page.reload();
    assert.deepEqual(await texts(page, "#grids td[class]"), ["fail\nload 0x1010\n1 skip hidden"]);
    await page.goBack();
    await shows(page, "2 of 13 cells");
    await page.evaluate(() => (location.hash = "status=0x1010"));
    await shows(page, "1 of 13 cells");
    await page.goBack();
    await page.getByRole("button", { name: "Clear filters" }).click();
    await pivoted();

    await page.getByRole("link", { name: "code-object-too-new" }).click();
    await shows(page, "1 of 13 cells");
    await visit(page, "rows=nonsense&columns=rocm&kernel=absent");
    await page.getByText("No cell matches.").waitFor();
  },

  async open_a_cell(page) {
    await page.locator("#grids a", { hasText: "2 faillink" }).click();
    await panelShows(page, /ROCm 6.1, LLVM 22, gfx900/);
    await page.locator("dialog").getByRole("link", { name: "saxpy" }).click();
    await panelShows(page, /Run it again/);
    await page.reload();
    const detail = await page.locator("dialog").innerText();
    const expected = [
      "fail at load (0x1010) on the virtual GPU",
      "Pass -mcode-object-version=5.",
      "$ probe run 'my request.json'",
      "LoaderError: unsupported code object version",
      "125 ms",
      "6.1.2 (conda)",
      "rocmatrix run --profile nightly --out reports/again --rocm 6.1 --llvm 22 --target gfx900 --kernel saxpy --device virtual",
    ];
    for (const text of expected) assert.ok(detail.includes(text), `${text} is not in:\n${detail}`);
    await closePanel(page);

    await page.getByRole("link", { name: "results differ" }).click();
    await page.locator("dialog").getByRole("link", { name: "saxpy" }).click();
    await panelShows(page, /disagree.*crash at dispatch on hardware.*pass on the virtual GPU/);
  },

  async keyboard_and_phone(page) {
    await page.setViewportSize({ width: 360, height: 740 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await page.locator(".filter summary").last().focus();
    for (const key of ["Tab", "ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
    await panelShows(page, /ROCm 6.1, LLVM 22, gfx900/);
    await page.keyboard.press("Escape");
    assert.match(await page.locator(":focus").innerText(), /^2 fail/);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
    await page.getByRole("button", { name: "Light or dark" }).click();
    assert.equal(await background(), light);
  },

  async without_a_script(page) {
    const plain = await page.context().browser()?.newPage({ javaScriptEnabled: false });
    assert.ok(plain);
    await plain.goto(page.url());
    assert.equal(await plain.locator("#grids a").count(), 0);
    assert.ok((await tiles(plain)).some((tile) => /fail.*load/.test(tile)));
    assert.deepEqual(await tiles(page), await tiles(plain));
    assert.deepEqual(await texts(page, "#causes .card"), await texts(plain, "#causes .card"));
  },

  async history(page) {
    await page.getByLabel("Only what changed").check();
    assert.deepEqual(await texts(page, "#grids td.changed"), ["fail\nload"]);
    assert.match(await page.locator("#turns").innerText(), /LLVM 22[^]*changed on 2026-03-03/);
    await page.locator("#changes").getByRole("link").click();
    await panelShows(page, /ROCm: 6.1.0 \(conda\) → 6.1.2 \(conda\)/);
    const nights = page.locator("dialog .night");
    assert.deepEqual(await nights.evaluateAll((all) => all.map((night) => night.className)), [
      "night pass virtual",
      "night error none",
      "night fail virtual turned",
    ]);
  },

  async tests(page) {
    const rows = () => texts(page, "#tests th[scope=row]");
    assert.deepEqual((await rows()).slice(0, 4), ["t::breaks", "t::only_new", "t::broken", "t::0"]);
    assert.deepEqual(await texts(page, "#tests th[scope=col]"), ["LLVM 19", "LLVM 22"]);
    await page.getByRole("button", { name: /Show more/ }).click();
    assert.equal((await rows()).length, 43);

    await page.getByLabel("Find a test").fill("BREAK");
    await page.reload();
    assert.deepEqual(await rows(), ["t::breaks"]);
    await page.getByRole("link", { name: "LLVM 22: crash" }).click();
    await panelShows(page, /Tests: 1 crash, 1 fail, 41 pass.*t::breaks.*<b>t::breaks: crash/);
  },

  async markup(page) {
    const markup = "</script><img src=x onerror=alert(1)><!--<script>'\"{{ 7*7 }}";
    await page.selectOption("[name=rows]", "kernel");
    assert.deepEqual(await texts(page, "th[scope=row]"), [markup, markup]);
    await page.locator("#grids a").click();
    await panelShows(page, /Run it again/);
    await page.reload();
    assert.deepEqual(await texts(page, "dialog .log"), [markup]);
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.locator("script").count(), 2);
  },
};
