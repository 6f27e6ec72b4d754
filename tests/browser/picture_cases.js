// The SVG flame graph, alone and in the page of a difference.
import assert from "node:assert/strict";
import { boxOf, file, keptBy, pageTest, press, text, texts } from "./harness.js";
import * as profiles from "./profiles.js";

const server = ["svg", profiles.server];
const titles = (page) => texts(page, ".frame title");

// The box of the first frame whose title begins so.
function frameBox(page, start) {
  return page.evaluate((words) => [...document.querySelectorAll(".frame")]
    .find((frame) => frame.firstChild.textContent.startsWith(words))
    .querySelector("rect").getBoundingClientRect().toJSON(), start);
}

async function clickIn(page, box) {
  await page.mouse.click(box.x + box.width / 2, box.y + box.height / 2);
}

// Whether the mouse could point at it, so that it is neither scrolled away nor covered.
async function isOnScreen(page, start) {
  await texts(page, "#bar");
  const { x, y, width } = await frameBox(page, start);
  const title = await page.evaluate((...place) =>
    document.elementFromPoint(...place)?.closest(".frame")?.firstChild.textContent,
  x + width / 2, y + 8);
  return Boolean(title?.startsWith(start));
}

async function search(page, typed) {
  page.answer = typed;
  await press(page, "/");
  await page.waitForFunction((words) =>
    document.getElementById("search").textContent.startsWith(`${words}: `), {}, typed);
  return (await text(page, "#search")).slice(typed.length + 2);
}

pageTest("the picture zooms and searches", server, async (page) => {
  assert.match(await text(page, ".alarm"), /^Spinning/);
  await clickIn(page, await frameBox(page, "parse (100 samples, 12.50%; 25.00% of the running)"));
  assert.ok((await frameBox(page, "parse (")).width >= 1180);
  assert.ok(!(await isOnScreen(page, "poll (")));
  await clickIn(page, await boxOf(page, "#reset"));
  assert.ok(await isOnScreen(page, "poll ("));
  assert.equal(await search(page, "sort|hash"), "400 samples, 50.0%; 100.0% of the running");
  assert.equal((await texts(page, ".found")).length, 4);
});

const confusing = ["svg", profiles.confusing, "-t"];
pageTest("the picture finds what --include keeps", confusing, async (page) => {
  for (const [typed, include] of profiles.SEARCHES) {
    assert.equal(parseInt(await search(page, typed)),
      keptBy(profiles.confusing, "--include", include), typed);
  }
});

pageTest("a large picture opens, and counts all stacks", ["svg", profiles.many], async (page) => {
  assert.equal(await page.title(), "stacks read from text – hotstack");
  assert.equal(await search(page, "^f4"), "11,111 samples, 22.2%");
});

pageTest("the picture works by keys", server, async (page) => {
  await press(page, "Tab", "ArrowUp", "ArrowUp", "ArrowUp", "ArrowLeft");
  assert.match(await text(page, "#details"), /^parse \(100 samples/);
  await press(page, "Enter");
  assert.ok((await frameBox(page, "parse (")).width >= 1180);
  await press(page, "Escape");
  assert.ok(await isOnScreen(page, "poll ("));
});

const againstServer = ["--diff", profiles.server];
for (const words of [["svg"], ["svg", ...againstServer], ["html", ...againstServer]]) {
  const name = `a tall ${words.slice(0, 2).join(" ")} opens on its root, and scrolls to a match`;
  pageTest(name, [...words, profiles.tall], async (page) => {
    assert.ok(await isOnScreen(page, "wide ("));
    assert.ok(!(await isOnScreen(page, "leaf (")));
    assert.match(await search(page, "leaf"), /^(10 samples,|from 0.0% to) 10.0%$/);
    assert.ok(await isOnScreen(page, "leaf ("));
    assert.ok((await boxOf(page, "#search")).y >= 0);
  });
  pageTest(`${words.slice(0, 2).join(" ")} shows its root in a low window`,
    [...words, profiles.spike], async (page) => assert.ok(await isOnScreen(page, "all (")),
    { width: 1240, height: 600 });
}

pageTest("the page of a difference shows the picture's whole width",
  ["html", ...againstServer, profiles.tall], async (page) => {
    assert.equal(await page.$eval(".picture", (box) => box.scrollWidth - box.clientWidth), 0);
  }, { width: 1200, height: 600 });

const accented = file("accented.folded", "main;größe 3\nmain;gr😀ße 2\nmain;grundlage 5\n");
pageTest("a dot is one character, as in --include", ["svg", accented], async (page) => {
  assert.equal(keptBy(accented, "--include", "gr..e"), 5);
  assert.equal(await search(page, "gr..e"), "5 samples, 50.0%");
});

for (const words of [[], ["-t", "--reverse"], againstServer]) {
  const name = `the picture marks guessed frames ${words.slice(0, 1)}`;
  pageTest(name, ["svg", ...words, profiles.namesakes], async (page) => {
    const guessed = await texts(page, ".frame.guessed title");
    assert.equal(guessed.length, 1);
    assert.match(guessed[0], /^c \(.*; guessed\)$/);
  });
}

const longNames = ["svg", profiles.longNames];
pageTest("names keep their ends, with and without scripts", longNames, async (page) => {
  const expected = profiles.LONG_NAMES.map(([, shown]) => shown);
  const shown = async () => (await texts(page, ".frame text")).slice(1, -1);
  assert.deepEqual(await shown(), expected);
  await page.evaluate(() =>
    document.querySelectorAll(".frame text").forEach((one) => one.replaceChildren()));
  await press(page, "Escape");
  assert.deepEqual(await shown(), expected);
});

const filtered = ["svg", profiles.deadlock, "--thread", "payer"];
pageTest("the picture tells its filters, warnings and origin", filtered, async (page) => {
  const lines = (await texts(page, "svg > text")).join("\n");
  for (const words of ["Made with --thread 'payer', which keeps 200 of 400", "Holding the GIL",
    "no symbols for libbank.so", "on db1, 2023-11-14 22:13:20 UTC"]) {
    assert.ok(lines.includes(words), words);
  }
});

pageTest("the picture labels ranks", ["svg", profiles.job, "-t"], async (page) => {
  assert.ok((await titles(page)).includes("rank 2: solver (50) (12 samples, 36.36%)"));
});

pageTest("a picture without samples says so", [...server, "--include", "none"], async (page) => {
  assert.ok((await texts(page, ".note")).includes("No sample to show."));
});

const hostile = [profiles.hostile, "--exclude", "^wait$|<img src=y>"];
pageTest("names stay text in the picture", ["svg", ...hostile], async (page) => {
  assert.deepEqual(await texts(page, "img, parsererror"), []);
  assert.equal((await titles(page))[1], `${profiles.HOSTILE_SHOWN} (400 samples, 100.00%)`);
  assert.equal(await search(page, "<img"), "400 samples, 100.0%");
});

for (const kind of ["svg", "html"]) {
  pageTest(`${kind} shows changes`, [kind, ...againstServer, ...hostile], async (page) => {
    assert.deepEqual(await texts(page, "img, parsererror"), []);
    assert.ok((await titles(page))
      .includes(`${profiles.HOSTILE_SHOWN} (+100.00%: from 0.00% to 100.00%)`));
    assert.match((await texts(page, ".note")).join("\n"), /^Made with --exclude '\^wait/m);
    await clickIn(page, await frameBox(page, "poll (-50.00%"));
    assert.ok(!(await isOnScreen(page, "index (")));
  });
}
