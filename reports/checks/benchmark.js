// `node benchmark.js ROCMATRIX [CELLS[xTESTS] [FOLDER]]` times the HTML report of a large run, such
// as 200x2000. FOLDER keeps the results and the page. It needs GNU time, for the memory.
//
// The cells are copies of those in the example report under other names. Each has its own code
// object and times, and each release its own paths, so that they share no more than real cells do.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const RUNS = 5;
const ROCMS = 10;
const LLVMS = 10;
const KERNELS = ["saxpy", "math"];

/** @typedef {{kernel: string, target: string, stages: {seconds: number}[]}} Cell */

/** @param {string} text */
const digest = (text) => createHash("sha256").update(text).digest("hex");

/** @param {Cell[]} example @param {string[]} kernels @param {number} index */
function copyOfACell(example, kernels, index) {
  const kernel = kernels[index % kernels.length];
  const tile = Math.floor(index / kernels.length);
  const rocm = `6.${tile % ROCMS}`;
  const llvm = String(13 + (Math.floor(tile / ROCMS) % LLVMS));
  const target = `gfx${1000 + Math.floor(tile / ROCMS / LLVMS)}`;
  const id = `rocm-${rocm}_llvm-${llvm}_${target}_${kernel}`;

  const models = example.filter((cell) => cell.kernel === kernel);
  const model = models[parseInt(digest(id).slice(0, 4), 16) % models.length];
  const renamed = JSON.stringify(model)
    .replaceAll(model.target, target)
    .replace(/[0-9a-f]{64}/g, digest(id))
    .replace(/rocm-[\d.]+-[0-9a-f]{32}/g, `rocm-${rocm}-${digest(rocm).slice(32)}`)
    .replace(/llvm-\d+-[0-9a-f]{32}/g, `llvm-${llvm}-${digest(llvm).slice(32)}`);
  /** @type {Cell} */
  const cell = JSON.parse(renamed);
  for (const stage of cell.stages) stage.seconds *= 1 + (index % 97) / 97;
  return { ...cell, id, rocm, device_libs: rocm, llvm, lld: llvm };
}

/**
 * One test in fifty fails in some cells, with a message of its own in each.
 * @param {number} count @param {number} cell
 */
function tests(count, cell) {
  return Array.from({ length: count }, (_, index) => {
    const fails = index % 50 === 0 && (index / 50 + cell) % 3 === 0;
    return {
      name: `tests.test_ops.TestOps::test_operator_${index}[float32-128x${index % 64}]`,
      outcome: fails ? "fail" : "pass",
      message: fails ? `AssertionError: ${cell} of ${index} elements differ` : null,
      seconds: ((cell + index) % 977) / 1000,
    };
  });
}

/** @param {number} count @param {number} testCount */
function largeRun(count, testCount) {
  const example = JSON.parse(
    readFileSync(new URL("../example/results.json", import.meta.url), "utf8"),
  );
  // With one kernel, all the tests are in one table, which is the slowest to draw.
  const kernels = testCount ? KERNELS.slice(0, 1) : KERNELS;
  const cells = Array.from({ length: count }, (_, index) => ({
    ...copyOfACell(example.cells, kernels, index),
    tests: tests(testCount, index),
  }));
  return JSON.stringify({ ...example, cells });
}

/** @param {() => Promise<number> | number} measure */
async function median(measure) {
  const values = [];
  for (let run = 0; run < RUNS; run++) values.push(await measure());
  return values.sort((a, b) => a - b)[Math.floor(RUNS / 2)];
}

/**
 * From the start of navigation until the script has drawn the grids and a frame has been painted.
 * @param {import("playwright-core").Browser} browser @param {string} file
 * @returns {Promise<number>}
 */
async function millisecondsToUsable(browser, file) {
  const page = await browser.newPage();
  await page.addInitScript(() => {
    const painted = () => performance.mark("usable");
    addEventListener("DOMContentLoaded", () => requestAnimationFrame(() => setTimeout(painted)));
  });
  await page.goto(pathToFileURL(file).href);
  const usable = await page.waitForFunction(
    () => performance.getEntriesByName("usable")[0]?.startTime,
  );
  await page.locator("#grids a").first().click();
  await page.locator("dialog[open]").waitFor();
  return usable.jsonValue().finally(() => page.close());
}

const [rocmatrix, size = "10000", kept] = process.argv.slice(2);
if (!rocmatrix) throw new Error("usage: node benchmark.js ROCMATRIX [CELLS[xTESTS] [FOLDER]]");
const [count, testCount = 0] = size.split("x").map(Number);
const folder = kept ?? mkdtempSync(join(tmpdir(), "rocmatrix-report-"));
const results = join(folder, "results.json");
const page = join(folder, "index.html");
const browser = await launch();
try {
  writeFileSync(results, largeRun(count, testCount));
  const memory = join(folder, "memory.txt");
  const render = await median(() => {
    const start = performance.now();
    execFileSync("time", ["-f%M", `-o${memory}`, rocmatrix, "report", results, "--out", page]);
    return performance.now() - start;
  });
  const usable = await median(() => millisecondsToUsable(browser, page));
  /** @param {string} file */
  const megabytes = (file) => `${(statSync(file).size / 1e6).toFixed(1)} MB`;
  console.log(`${size} cells in ${megabytes(results)} of results; medians of ${RUNS} runs`);
  console.log(`read and render   ${(render / 1000).toFixed(2)} s`);
  console.log(`peak memory       ${(Number(readFileSync(memory, "utf8")) / 1024).toFixed(0)} MiB`);
  console.log(`page              ${megabytes(page)}`);
  console.log(`usable            ${(usable / 1000).toFixed(2)} s`);
} finally {
  await browser.close();
  if (!kept) rmSync(folder, { recursive: true });
}
