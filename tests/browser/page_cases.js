// The page's graph, timeline, table and controls.
import assert from "node:assert/strict";
import {
  ROW, boxOf, colourAt, functions, keptBy, pageTest, pointAt, press, report, text, textReport,
  texts, tip,
} from "./harness.js";
import * as profiles from "./profiles.js";
import { drawn, fill } from "./support.js";

const FOUND = "232,121,249";
const server = ["html", profiles.server];
const confusing = ["html", profiles.confusing];

const controls = (page) => page.evaluate(() => [...document.querySelectorAll("nav input, select")]
  .map((control) => (control.type === "checkbox" ? control.checked : control.value)));

async function clickAt(page, row, share) {
  await pointAt(page, row, share);
  await page.mouse.down();
  await page.mouse.up();
}

pageTest("the page opens with the finding, the graph and the table", server, async (page) => {
  assert.match(await text(page, ".finding summary"), /^Spinning: thread 11 "indexer".* index/);
  assert.equal(await pointAt(page, 2, 0.25), "index\n400 samples, 50.0%; 100.0% of the running");
  assert.equal(await pointAt(page, 2, 0.75), "poll\n400 samples, 50.0%; 100.0% waiting");
  assert.equal(await pointAt(page, 3, 0.75), null);
  assert.deepEqual(await functions(page),
    ["poll 400 400", "sort 200 300", "hash 200 200", "main 0 800", "index 0 400", "parse 0 100"]);
  await page.click("th[data-key=total]");
  assert.equal((await functions(page))[0], "main 0 800");
});

pageTest("a click zooms, and Escape goes back", server, async (page) => {
  await clickAt(page, 3, 0.05);
  assert.match(await pointAt(page, 4, 0.95), /^hash\n100 samples/);
  assert.equal((await functions(page))[0], "hash 100 100");
  await fill(page, "#search", "hash");
  assert.equal(await text(page, "#found"),
    "Found in 200 samples, 25.0%; 50.0% of the running; 100 samples in the zoom");
  await press(page, "Escape");
  assert.equal(await pointAt(page, 4, 0.95), null);
});

pageTest("search counts each sample once and marks the frames", server, async (page) => {
  await press(page, "/");
  await page.keyboard.type("sort|hash");
  assert.equal(await text(page, "#found"), "Found in 400 samples, 50.0%; 100.0% of the running");
  assert.equal(await colourAt(page, "#graph", 0.4, 3), FOUND);
  assert.notEqual(await colourAt(page, "#graph", 0.4, 2), FOUND);
});

pageTest("search finds what --include keeps", [...confusing, "-t"], async (page) => {
  for (const [typed, include] of profiles.SEARCHES) {
    await fill(page, "#search", typed);
    const found = await text(page, "#found");
    assert.equal(Number(/\d+/.exec(found)),
      keptBy(profiles.confusing, "--include", include), typed);
    assert.equal(found.endsWith("(as plain text)"), typed !== include, typed);
  }
});

pageTest("a click on a row finds that function alone", confusing, async (page) => {
  for (const row of await functions(page)) {
    const [name, , total] = row.split(" ");
    await page.click(`td[title="${name}"]`);
    assert.deepEqual(await functions(page), [row]);
    assert.match(await text(page, "#found"), new RegExp(`^Found in ${total} sample`));
    await fill(page, "#search", "");
    await drawn(page);
  }
});

pageTest("the thread box keeps what --thread keeps", confusing, async (page) => {
  for (const typed of ["run", "(?i)run", "12", "12|13", "1.", "7", "\\d{3}", "^[[:upper:]]", "3"]) {
    await fill(page, "#thread", typed);
    assert.equal(parseInt(await text(page, "#status")),
      keptBy(profiles.confusing, "--thread", typed), typed);
  }
  for (const typed of ["(", "r\\Kun"]) {
    await fill(page, "#thread", typed);
    assert.match(await text(page, "#status"), /^Not an expression/);
  }
});

pageTest("shares are rounded as in the text", ["html", profiles.namesakes], async (page) => {
  assert.match(textReport(profiles.namesakes), /^ +6\.2% .* 1 {2}tool/m);
  assert.match(await pointAt(page, 2, 0.03), /^a\n1 sample, 6.2%$/);
});

pageTest("each frame has its own file", ["html", profiles.namesakes], async (page) => {
  assert.match(await pointAt(page, 3, 0.03), /^helper {2}a.c\n/);
  assert.match(await pointAt(page, 3, 0.15), /^helper {2}\/src\/x\/b.c\n/);
  assert.equal(await text(page, "td[title=helper] + td"),
    "/src/y/b.c 25.0%, /src/x/b.c 18.8%, a.c 6.2%");
});

pageTest("a guessed frame says so, and looks it", ["html", profiles.namesakes], async (page) => {
  assert.match(await pointAt(page, 2, 0.9), /\nGuessed by a scan of the stack in 8 samples$/);
  assert.doesNotMatch(await pointAt(page, 3, 0.9), /Guessed/);
  assert.equal(await text(page, "td[title=c]"), "c (some guessed)");
  const guessed = await colourAt(page, "#graph", 0.9, 2);
  await page.click("#reverse");
  assert.match(await pointAt(page, 2, 0.4), /^c\n4 samples, 25.0%$/);
  assert.notEqual(await colourAt(page, "#graph", 0.4, 2), guessed);
  assert.equal(await colourAt(page, "#graph", 0.9, 2), guessed);
});

pageTest("reverse merges from the leaf, and split puts threads first", server, async (page) => {
  await page.click("#reverse");
  assert.match(await pointAt(page, 1, 0.2), /^hash\n200 samples/);
  assert.match(await pointAt(page, 2, 0.05), /^parse\n100 samples/);
  await page.click("#split");
  assert.match(await pointAt(page, 1, 0.2), /^indexer \(11\)\n400 samples/);
});

pageTest("threads and states filter the rest", server, async (page) => {
  await page.select("#state", "waiting");
  assert.deepEqual(await functions(page), ["poll 400 400", "main 0 400"]);
  await fill(page, "#thread", "11");
  assert.equal(await text(page, "#status"), "0 of 800 samples");
  await page.click("#reset");
  await drawn(page);
  await page.click("#timeline canvas", { offset: { x: 20, y: 2.5 * ROW } });
  assert.deepEqual(await functions(page), ["poll 400 400", "main 0 400"]);
});

pageTest("a range dragged on the timeline filters the rest", server, async (page) => {
  assert.equal(await colourAt(page, "#timeline", 0.5, 1), "245,144,61");
  assert.equal(await colourAt(page, "#timeline", 0.5, 2), "188,211,245");
  const box = await boxOf(page, "#timeline canvas");
  const at = (seconds) => [box.x + 230 + (seconds / 4) * (box.width - 230), box.y + 1.5 * ROW];
  await page.mouse.move(...at(1.495));
  assert.match(await tip(page), /^indexer \(11\) at 1.[45]\d* s: running\nhash\nsort\n/);
  await page.mouse.down();
  await page.mouse.move(...at(0.745), { steps: 3 });
  await page.mouse.up();
  assert.deepEqual((await functions(page)).sort(),
    ["hash 75 75", "index 0 75", "main 0 150", "parse 0 25", "poll 75 75", "sort 0 50"]);
  await page.mouse.click(...at(3));
  assert.equal(await text(page, "#status"), "800 samples");
});

pageTest("Back returns to the same controls and the same graph", server, async (page) => {
  await fill(page, "#search", "sort");
  await fill(page, "#thread", "index");
  await page.select("#state", "running");
  await page.click("#reverse");
  await clickAt(page, 1, 0.2);
  const everything = async () => [await controls(page), await texts(page, "output, .hint")];
  const before = await everything();
  assert.match(await text(page, "#scope"), /200 samples under hash/);
  await page.goto(`file://${report(...confusing)}`);
  await page.goBack();
  assert.deepEqual(await everything(), before);

  await page.evaluate(() => new Promise((done) => {
    addEventListener("popstate", () => done());
    history.back();
  }));
  assert.match(await text(page, "#scope"), /the 400 samples\./);
  assert.deepEqual(await controls(page), ["sort", "index", "running", true, false]);
});

pageTest("keys do what the mouse does", server, async (page) => {
  await page.focus("#reset");
  await press(page, "Tab", "ArrowDown");
  assert.match(await tip(page), /^server \(10\) at 0.0\d* s: sleeping/);
  await press(page, "ArrowUp", "Enter");
  assert.equal(await text(page, "#status"), "400 of 800 samples");
  await page.keyboard.down("Shift");
  await press(page, "ArrowRight", "ArrowRight");
  await page.keyboard.up("Shift");
  assert.equal(await text(page, "#status"), "16 of 800 samples, 0.00 to 0.16 s");

  await press(page, "Backspace", "Tab", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown");
  assert.match(await tip(page), /^sort\n100 samples/);
  await press(page, "ArrowLeft");
  assert.match(await tip(page), /^hash\n100 samples/);
  await press(page, "ArrowUp", "Enter");
  assert.match(await text(page, "#scope"), /under parse/);
  await press(page, "Backspace");
  assert.match(await text(page, "#scope"), /under index/);

  await press(page, "Tab", "Tab", "Tab", "Tab", "ArrowDown", "Enter");
  assert.equal((await controls(page))[0], "^hash$");
  await press(page, "Enter");
  assert.equal((await controls(page))[0], "");
});

pageTest("a narrow window still shows names", ["html", profiles.longNames], async (page) => {
  const cell = "td[title$=getTask]";
  assert.match(await text(page, cell), /getTask$/);
  assert.ok(await page.$eval(cell, (td) =>
    td.clientWidth > 200 && td.scrollWidth <= td.clientWidth));
  assert.ok(await page.$eval("html", (html) => html.scrollWidth <= innerWidth));
}, { width: 400, height: 700 });

pageTest("one of 50,000 stacks can be found", ["html", profiles.many], async (page) => {
  assert.equal((await boxOf(page, "#timeline")).height, 0);
  await fill(page, "#search", "^f49999$");
  assert.deepEqual(await functions(page), ["f49999 1 1"]);
  assert.match(await pointAt(page, 2, 0.01), /^g0\n7,143 samples/);
});

pageTest("search scrolls to its first match", ["html", profiles.deep], async (page) => {
  await fill(page, "#search", "leaf");
  const { y } = await boxOf(page, "#graph > div > span");
  await page.mouse.move(300, y + ROW / 2);
  assert.match(await tip(page), /^leaf\n/);
}, { width: 1240, height: 400 });

pageTest("a page without samples works", [...server, "--include", "none"], async (page) => {
  await page.click("#reverse");
  await fill(page, "#search", "main");
  await page.focus("#graph");
  await press(page, "ArrowDown", "ArrowLeft", "Enter");
  assert.equal(await text(page, "#status"), "0 samples");
});
