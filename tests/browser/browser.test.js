import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { drawn, launch, savedProfile } from "./support.js";

const ROW = 18;
const HOSTILE = "</script></title><img src=x onerror=alert(1)>]]><!--&amp;\"'\n\x1b[2J\\xff";
const HOSTILE_SHOWN = HOSTILE.replace("\n", "\\x0a").replace("\x1b", "\\x1b");

const folder = mkdtempSync(`${tmpdir()}/hotstack-browser-`);
const browser = await launch();
const context = await browser.newContext({ viewport: { width: 1240, height: 900 } });
// Generous, so that a loaded machine passes: only a hang reaches it.
context.setDefaultTimeout(60_000);
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

function file(name, text) {
  writeFileSync(`${folder}/${name}`, text);
  return `${folder}/${name}`;
}

// 4 s of two threads. One spins: in `parse` for the first second, then in `sort`.
const server = file("server.json", savedProfile([
  { tid: 10, name: "server", runs: [[["main", "poll"], 400, "sleeping"]] },
  { tid: 11, name: "indexer", runs: [
    [["main", "index", "parse", "hash"], 100, "running"],
    [["main", "index", "sort", "sort", "hash"], 100, "running"],
    [["main", "index", "sort"], 200, "running"]] },
]));
const hostile = file("hostile.json", savedProfile([
  { tid: 10, name: HOSTILE, runs: [[[HOSTILE], 400, "running"]] },
]));

function report(output, ...words) {
  execFileSync(process.env.HOTSTACK, ["report", ...words, "-o", `${folder}/${output}`]);
  return `${folder}/${output}`;
}

// Opens a page for one test, which fails if the page errs, opens a dialog or loads anything.
function pageTest(name, [output, ...words], check) {
  test(name, async () => {
    const url = `file://${report(output, ...words)}`;
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => line.type() === "error" && faults.push(line.text()));
    page.on("request", (request) => request.url() === url || faults.push(request.url()));
    page.on("dialog", (dialog) => {
      if (dialog.type() === "prompt") return dialog.accept(page.answer);
      faults.push(dialog.message());
      return dialog.dismiss();
    });
    await page.goto(url);
    await check(page);
    assert.deepEqual(faults, []);
    await page.close();
  });
}

async function text(page, selector) {
  await drawn(page);
  return page.locator(selector).textContent();
}

// Moves the mouse to a row of the flame graph, at a share of its width, and returns the tooltip.
async function pointAt(page, row, share) {
  await drawn(page);
  const box = await page.locator("#graph canvas").boundingBox();
  await page.mouse.move(box.x + share * box.width, box.y + (row + 0.5) * ROW);
  return (await page.locator("#tip").isHidden()) ? null : text(page, "#tip");
}

// "function self total" for each row of the table.
async function functions(page) {
  await drawn(page);
  return page.$$eval("tbody tr", (rows) => rows.map(({ cells }) =>
    [cells[2].title, ...[0, 1].map((i) => cells[i].textContent.split(" ")[0])].join(" ")));
}

async function colourAt(page, area, x, row) {
  await drawn(page);
  return page.$eval(`${area} canvas`, (canvas, [share, y]) =>
    canvas.getContext("2d").getImageData(share * canvas.width, y, 1, 1).data.slice(0, 3).join(),
  [x, row * ROW + 2]);
}

const page = ["a.html", server];

pageTest("the page opens with the finding, the graph and the table", page, async (page) => {
  assert.match(await text(page, ".finding summary"), /^Spinning: thread 11 "indexer".* index/);
  assert.equal(await pointAt(page, 2, 0.25), "index\n400 samples, 50.0%");
  assert.equal(await pointAt(page, 2, 0.75), "poll\n400 samples, 50.0%; 100.0% waiting");
  assert.equal(await pointAt(page, 3, 0.75), null);
  assert.deepEqual(await functions(page),
    ["poll 400 400", "sort 200 300", "hash 200 200", "main 0 800", "index 0 400", "parse 0 100"]);
  await page.click("th[data-key=total]");
  assert.equal((await functions(page))[0], "main 0 800");
});

pageTest("a click zooms, and Escape goes back", page, async (page) => {
  await pointAt(page, 3, 0.05);
  await page.mouse.down();
  await page.mouse.up();
  assert.match(await pointAt(page, 4, 0.95), /^hash\n100 samples/);
  assert.equal((await functions(page))[0], "hash 100 100");
  await page.keyboard.press("Escape");
  assert.equal(await pointAt(page, 4, 0.95), null);
});

pageTest("search counts each sample once and marks the frames", page, async (page) => {
  await page.keyboard.press("/");
  await page.keyboard.type("sort|HASH");
  assert.equal(await text(page, "#found"), "Found in 400 samples, 50.0%");
  assert.equal(await colourAt(page, "#graph", 0.4, 3), "232,121,249");
  assert.notEqual(await colourAt(page, "#graph", 0.4, 2), "232,121,249");
  await page.fill("#search", "operator(");
  assert.equal(await text(page, "#found"), "Found in 0 samples, 0.0%");
  await page.click("#reset");
  await page.click("td[title=parse]");
  assert.equal(await text(page, "#found"), "Found in 100 samples, 12.5%");
});

pageTest("reverse merges from the leaf, and split puts threads first", page, async (page) => {
  await page.check("#reverse");
  assert.match(await pointAt(page, 1, 0.2), /^hash\n200 samples/);
  assert.match(await pointAt(page, 2, 0.05), /^parse\n100 samples/);
  await page.check("#split");
  assert.match(await pointAt(page, 1, 0.2), /^indexer \(11\)\n400 samples/);
});

pageTest("the view's options apply", [...page, "-t", "--reverse", "--cpu"], async (page) => {
  assert.match(await pointAt(page, 2, 0.2), /^hash\n200 samples, 50.0%/);
});

pageTest("threads and states filter the rest", page, async (page) => {
  await page.selectOption("#state", "waiting");
  assert.deepEqual(await functions(page), ["poll 400 400", "main 0 400"]);
  await page.fill("#thread", "11");
  assert.equal(await text(page, "#status"), "0 of 800 samples");
  await page.click("#reset");
  await drawn(page);
  await page.click("#timeline canvas", { position: { x: 20, y: 2.5 * ROW } });
  assert.deepEqual(await functions(page), ["poll 400 400", "main 0 400"]);
});

pageTest("a range dragged on the timeline filters the rest", page, async (page) => {
  assert.equal(await colourAt(page, "#timeline", 0.5, 1), "245,144,61");
  assert.equal(await colourAt(page, "#timeline", 0.5, 2), "188,211,245");
  const box = await page.locator("#timeline canvas").boundingBox();
  const at = (seconds) => [box.x + 230 + (seconds / 4) * (box.width - 230), box.y + 1.5 * ROW];
  await page.mouse.move(...at(1.495));
  assert.match(await text(page, "#tip"), /^indexer \(11\) at 1.[45]\d* s: running\nhash\nsort\n/);
  await page.mouse.down();
  await page.mouse.move(...at(0.745), { steps: 3 });
  await page.mouse.up();
  assert.deepEqual((await functions(page)).sort(),
    ["hash 75 75", "index 0 75", "main 0 150", "parse 0 25", "poll 75 75", "sort 0 50"]);
  await page.mouse.click(...at(3));
  assert.equal(await text(page, "#status"), "800 samples");
});

const many = file("many",
  Array.from({ length: 50000 }, (_, i) => `main;g${i % 7};h${i % 499};f${i} 1\n`).join(""));
pageTest("one of 50,000 stacks can be found", ["a.html", many], async (page) => {
  assert.ok(await page.locator("#timeline").isHidden());
  await page.fill("#search", "^f49999$");
  assert.deepEqual(await functions(page), ["f49999 1 1"]);
  assert.match(await pointAt(page, 2, 0.01), /^g0\n7,143 samples/);
});

const deep = file("deep", `${"f;".repeat(20000)}leaf 1\n`);
pageTest("a very deep stack scrolls to its leaf", ["a.html", deep], async (page) => {
  await page.$eval("#graph", (graph) => graph.scrollTo(0, graph.scrollHeight));
  const { height } = await page.locator("#graph").boundingBox();
  assert.match(await pointAt(page, height / ROW - 1, 0.5), /^leaf\n/);
});

pageTest("a page without samples works", [...page, "--include", "none"], async (page) => {
  await page.check("#reverse");
  assert.equal(await text(page, "#status"), "0 samples");
});

pageTest("a picture without samples says so", ["a.svg", server, "--include", "none"], (page) =>
  page.getByText("No sample to show.").waitFor());

pageTest("names stay text in the page", ["a.html", hostile, "-t"], async (page) => {
  assert.equal(await page.locator("img").count(), 0);
  assert.equal(await text(page, "h1"), `${HOSTILE_SHOWN}, pid 10`);
  assert.ok((await text(page, ".finding summary")).includes("<img src=x"));
  assert.equal(await pointAt(page, 2, 0.5), `${HOSTILE_SHOWN}\n400 samples, 100.0%`);
  assert.deepEqual(await functions(page), [`${HOSTILE_SHOWN} 400 400`]);
});

const titles = (page) => page.locator(".frame title").allTextContents();
const frame = (page, title) => page.locator(".frame", { hasText: title });

pageTest("the picture zooms and searches", ["a.svg", server], async (page) => {
  assert.match(await text(page, ".alarm >> nth=0"), /^Spinning/);
  await frame(page, "parse (100 samples, 12.50%)").click();
  assert.equal((await frame(page, "parse (").locator("rect").boundingBox()).width >= 1180, true);
  assert.ok(await frame(page, "poll (").isHidden());
  await page.click("#reset");
  assert.ok(await frame(page, "poll (").isVisible());
  page.answer = "sort|hash";
  await page.click("#search");
  assert.equal(await text(page, "#search"), "sort|hash: 50.0%");
  assert.equal(await page.locator(".found").count(), 4);
});

pageTest("names stay text in the picture", ["a.svg", hostile], async (page) => {
  assert.equal(await page.locator("img, parsererror").count(), 0);
  assert.equal((await titles(page))[1], `${HOSTILE_SHOWN} (400 samples, 100.00%)`);
});

for (const output of ["d.svg", "d.html"]) {
  pageTest(`${output} shows changes`, [output, "--diff", server, hostile], async (page) => {
    assert.ok((await titles(page)).includes(`${HOSTILE_SHOWN} (+100.00%: from 0.00% to 100.00%)`));
    await frame(page, "poll (-50.00%").click();
    assert.ok(await frame(page, "index (").isHidden());
  });
}

test("speedscope opens its format and folded stacks", async () => {
  const app = new URL("node_modules/speedscope/dist/release/index.html", import.meta.url);
  for (const [output, title, row] of [
    ["a.speedscope.json", /server, pid 10/, /3\.00s \(75%\)\s*2\.00s \(50%\)\s*sort/],
    ["a.folded", /a\.folded/, /300 \(38%\)\s*200 \(25%\)\s*sort/],
  ]) {
    const page = await context.newPage();
    await page.goto(app.href);
    await page.setInputFiles("input[type=file]", report(output, server));
    await page.getByText("Sandwich").click();
    await page.getByText("sort", { exact: true }).waitFor();
    assert.match(await page.title(), title);
    assert.match(await page.locator("table").last().textContent(), row);
    await page.close();
  }
});
