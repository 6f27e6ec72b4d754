// The browser and the hotstack that ./run names, and how a case opens and reads a page.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { drawn, launch } from "./support.js";

export const ROW = 18;

const folder = mkdtempSync(`${tmpdir()}/hotstack-browser-`);
export const browser = await launch(process.env.BROWSER_KIND, process.env.BROWSER_PROGRAM);
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

export function file(name, text) {
  writeFileSync(`${folder}/${name}`, text);
  return `${folder}/${name}`;
}

export function textReport(...words) {
  return execFileSync(process.env.HOTSTACK, ["report", ...words], { stdio: "pipe" }).toString();
}

// How many samples the command line keeps.
export function keptBy(...words) {
  return textReport(...words, "-f", "folded").split("\n")
    .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
}

let reports = 0;
export function report(extension, ...words) {
  const path = `${folder}/${++reports}.${extension}`;
  textReport(...words, "-o", path);
  return path;
}

const page = await browser.newPage();
// Generous, so that a loaded machine passes: only a hang reaches it.
page.setDefaultTimeout(60_000);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
page.on("request", (request) => {
  if (!/^(data:|about:|file:.*\/\d+\.(html|svg)$)/.test(request.url())) faults.push(request.url());
});
page.on("dialog", (dialog) => {
  if (dialog.type() === "prompt") return dialog.accept(page.answer);
  faults.push(dialog.message());
  return dialog.dismiss();
});

// Opens a report for one test, which fails if the page errs, opens a dialog or loads anything.
export function pageTest(name, words, check, viewport = { width: 1240, height: 900 }) {
  test(name, async () => {
    faults.length = 0;
    await page.setViewport(viewport);
    await page.goto(`file://${report(...words)}`);
    await check(page);
    assert.deepEqual(faults, []);
  });
}

export async function texts(page, selector) {
  await drawn(page);
  return page.evaluate((all) =>
    [...document.querySelectorAll(all)].map((element) => element.textContent), selector);
}

export async function text(page, selector) {
  return (await texts(page, selector))[0];
}

export async function boxOf(page, selector) {
  await drawn(page);
  return page.evaluate((one) =>
    document.querySelector(one).getBoundingClientRect().toJSON(), selector);
}

export async function tip(page) {
  return (await text(page, "#tip:not([hidden])")) ?? null;
}

// Moves the mouse to a row of the flame graph, at a share of its width, and returns the tooltip.
export async function pointAt(page, row, share) {
  const box = await boxOf(page, "#graph canvas");
  await page.mouse.move(box.x + share * box.width, box.y + (row + 0.5) * ROW);
  return tip(page);
}

export async function press(page, ...keys) {
  for (const key of keys) {
    await page.keyboard.press(key);
    await drawn(page);
  }
}

// "function self total" for each row of the table.
export async function functions(page) {
  await drawn(page);
  return page.evaluate(() => [...document.querySelectorAll("tbody tr")].map(({ cells }) =>
    [cells[2].title, ...[0, 1].map((i) => cells[i].textContent.split(" ")[0])].join(" ")));
}

export async function colourAt(page, area, x, row) {
  await drawn(page);
  return page.$eval(`${area} canvas`, (canvas, share, y) =>
    canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data.slice(0, 3).join(),
  x, row * ROW + 2);
}
