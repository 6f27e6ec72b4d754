// What the page says in words.
import assert from "node:assert/strict";
import {
  ROW, boxOf, functions, pageTest, pointAt, text, textReport, texts, tip,
} from "./harness.js";
import * as profiles from "./profiles.js";

async function threadTip(page, row, x) {
  const box = await boxOf(page, "#timeline canvas");
  await page.mouse.move(box.x + x, box.y + (row + 0.5) * ROW);
  return tip(page);
}

const deadlock = ["html", profiles.deadlock];

pageTest("a deadlock's stacks say who wants what, and who has it", deadlock, async (page) => {
  assert.deepEqual(await texts(page, ".finding h3"), [
    "payer (10): waits for lock 0xb0, held by 11",
    "auditor (11): waits for lock 0xa0, held by 10"]);
  assert.match(await text(page, ".finding pre"), /^pthread_mutex_lock\npay\n/);
});

pageTest("the page has the text's words, the host and the date", deadlock, async (page) => {
  const squeezed = (words) => words.replace(/\s+/g, " ").trim();
  const shown = squeezed(await page.$eval("body", (body) => body.innerText));
  const report = textReport(profiles.deadlock).replaceAll("(its stack is above)", "");
  const lines = report.split("\n").filter((line) =>
    /^(Deadlock: thread|Holding the GIL| 1 thread|All stacks complete. 50 of)/.test(line));
  assert.equal(lines.length, 5);
  for (const line of [...lines, "no symbols for libbank.so", "on db1, 2023-11-14 22:13:20 UTC"]) {
    assert.ok(shown.includes(squeezed(line)), line);
  }
  assert.match(await threadTip(page, 1, 600),
    /s: waiting on a lock \(0xb0, held by thread 11\). Holding the GIL\n/);
  assert.deepEqual(await texts(page, ".filters"), []);
});

const filtered = ["html", profiles.server, "-t", "--reverse", "--cpu", "--exclude", "par.e"];
pageTest("the view's options apply, and the page says which", filtered, async (page) => {
  assert.match(await pointAt(page, 2, 0.2), /^hash\n100 samples, 33.3%/);
  assert.match(await text(page, ".filters"),
    /^Made with --state running --exclude 'par.e', which keeps 300 of 800 samples/);
});

pageTest("ranks are labelled as ranks, in their order", ["html", profiles.job], async (page) => {
  assert.equal(await text(page, "h1"), "solver, ranks 0-2");
  assert.equal(await threadTip(page, 1, 20), "rank 0: solver (51)");
  assert.equal(await threadTip(page, 3, 20), "rank 2: solver (50)");
});

pageTest("the merged tree marks guessed frames", ["html", profiles.job], async (page) => {
  assert.deepEqual(await texts(page, "#merged h3 ~ div"),
    ["3:[0-2] /", "3:[0-2] main (guessed)", "3:[0-2] solve"]);
});

const hostile = ["html", profiles.hostile, "-t", "--exclude", "<img src=y>"];
pageTest("names stay text in the page", hostile, async (page) => {
  const name = profiles.HOSTILE_SHOWN;
  assert.deepEqual(await texts(page, "img"), []);
  assert.equal(await text(page, "h1"), `${name}, pid 10`);
  for (const part of ["header p", ".finding summary", ".warning", ".notes", "#waits i"]) {
    assert.ok((await text(page, part)).includes(name), part);
  }
  assert.ok((await pointAt(page, 2, 0.25)).startsWith(`${name}\n400 samples, 50.0%`));
  assert.equal((await functions(page))[0], `${name} 400 400`);
});
