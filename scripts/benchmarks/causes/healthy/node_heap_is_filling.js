// A young server makes short-lived garbage, and fills a cache that has a bound. Its heap grows
// until the collector has a reason to run.
const recent = [];

function renderPage() {
  recent.push(Array.from({length: 1500}, (_, id) => ({id, title: `article ${id}`})));
  if (recent.length > 50) recent.shift();
}

setInterval(renderPage, 20);
require('http').createServer((_, response) => response.end(String(recent.length)))
    .listen(process.env.PORT, '127.0.0.1', () => setTimeout(console.log, 1500, 'ready'));
