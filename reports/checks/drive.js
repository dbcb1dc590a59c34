// `node drive.js SCENARIO PAGE` uses a report as a reader would. harness/tests/report/browser.rs
// writes the pages. Every scenario also fails on a console error, a dialog or a network request.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page @param {string} selector */
const texts = (page, selector) => page.locator(selector).allInnerTexts();

/** @param {Page} page @param {RegExp} expected */
async function panelShows(page, expected) {
  await page.locator("dialog[open]", { hasText: expected }).waitFor();
}

/** @param {Page} page @param {string} title @param {string} name */
async function checkFilter(page, title, name) {
  await page.locator(".filter summary", { hasText: title }).click();
  await page.locator(`.filter[open] input[value="${name}"]`).check();
  await page.keyboard.press("Escape");
}

/** @param {Page} page */
function tiles(page) {
  return page
    .locator("#grids :is(caption, th, td)")
    .evaluateAll((all) =>
      all.map((tile) => `${tile.className.replace(" changed", "")}: ${tile.textContent}`),
    );
}

/** @type {Record<string, (page: Page) => Promise<void>>} */
const SCENARIOS = {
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
    assert.deepEqual(await texts(page, "#grids td[class]"), ["fail\nload 0x1010"]);
    await page.goBack();
    await page.getByText("2 of 13 cells").waitFor();
    await page.evaluate(() => (location.hash = "status=0x1010"));
    await page.getByText("1 of 13 cells").waitFor();
    await page.goBack();
    await page.getByRole("button", { name: "Clear filters" }).click();
    await pivoted();

    await page.getByRole("link", { name: "code-object-too-new" }).click();
    await page.getByText("1 of 13 cells").waitFor();
    await page.goto(`${page.url().split("#")[0]}#rows=nonsense&columns=rocm&kernel=absent`);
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
    await page.keyboard.press("Escape");
    await page.waitForURL(/#$/);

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
    assert.ok((await tiles(plain)).some((tile) => /: 2 (of 3 )?fail.*load/.test(tile)));
    assert.deepEqual(await tiles(page), await tiles(plain));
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

const [name, file] = process.argv.slice(2);
const browser = await launch();
try {
  const page = await browser.newPage();
  const url = pathToFileURL(file).href;
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  // A busy CI machine can be very slow, which should not fail the test.
  page.setDefaultTimeout(60_000);
  await page.goto(url);
  await SCENARIOS[name](page).finally(() => assert.deepEqual(faults, []));
} finally {
  await browser.close();
}
