// Prints, as JSON, how many milliseconds a page takes to open and to answer: node measure.js PAGE.
import { drawn, fill, launch } from "./support.js";

const browser = await launch("chromium", process.env.CHROMIUM ?? "chromium");
const page = await browser.newPage();
await page.setViewport({ width: 1600, height: 1000 });
const start = performance.now();
await page.goto(`file://${process.argv[2]}`);
await drawn(page);
const figures = { open: performance.now() - start };

// From each input event to the end of the frame that answers it.
await page.evaluate(() => {
  window.delays = [];
  for (const type of ["input", "click", "pointermove"]) {
    addEventListener(type, () => {
      const time = performance.now();
      requestAnimationFrame(() => setTimeout(() => window.delays.push(performance.now() - time)));
    }, true);
  }
});

// The median, over five times, of the slowest answer.
async function measure(name, act) {
  const times = [];
  for (let i = 0; i < 5; i++) {
    await act(i);
    await drawn(page);
    times.push(await page.evaluate(() => Math.max(...window.delays.splice(0))));
  }
  figures[name] = times.sort((a, b) => a - b)[2];
  await page.click("#reset");
  await drawn(page);
  await page.evaluate(() => window.delays.splice(0));
}

await measure("zoom", (i) => page.click("#graph canvas", { offset: { x: 300, y: 27 + 18 * i } }));
await measure("search", (i) => fill(page, "#search", `f${i}`));
await page.evaluate(() => scrollTo(0, 0));
const box = await (await page.$("#timeline canvas")).boundingBox();
await page.mouse.move(box.x + 240, box.y + 27);
await page.mouse.down();
await measure("drag", async (i) => {
  await page.mouse.move(box.x + box.width - 20 * (i + 1), box.y + 27);
  if (i === 4) await page.mouse.up();
});
await measure("reverse", () => page.click("#reverse"));
console.log(JSON.stringify(figures));
await browser.close();
