import assert from "node:assert/strict";
import { test } from "node:test";
import { browser, report } from "./harness.js";
import { server } from "./profiles.js";

// It checks files, not a browser, so one browser is enough.
const skip = process.env.BROWSER_KIND !== "chromium";

test("speedscope opens its format and folded stacks", { skip }, async () => {
  const app = new URL("node_modules/speedscope/dist/release/index.html", import.meta.url);
  for (const [extension, title, row] of [
    ["speedscope.json", /server, pid 10/, /3\.00s \(75%\)\s*2\.00s \(50%\)\s*sort/],
    ["folded", /\.folded/, /300 \(38%\)\s*200 \(25%\)\s*sort/],
  ]) {
    const page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    await page.goto(app.href);
    await (await page.waitForSelector("input[type=file]")).uploadFile(report(extension, server));
    await page.locator("::-p-text(Sandwich)").click();
    await page.waitForSelector("table ::-p-text(sort)");
    assert.match(await page.title(), title);
    assert.match(await page.$$eval("table", (tables) => tables.at(-1).textContent), row);
    await page.close();
  }
});
