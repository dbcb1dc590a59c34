// `node drive.js SCENARIO PAGE` uses a report as a reader would. harness/tests/report/browser.rs
// writes the pages. Every scenario also fails on a console error, a dialog or a network request.

import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";
import { ANSWERS } from "./answers.js";
import { NAVIGATION } from "./navigation.js";
import { VIEWS } from "./views.js";

const SCENARIOS = { ...ANSWERS, ...NAVIGATION, ...VIEWS };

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
