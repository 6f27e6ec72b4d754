// Busy programs. The argument chooses one.
'use strict';
const fs = require('fs');
const http = require('http');
const vm = require('vm');

const ready = () => fs.writeSync(1, 'ready\n');

// Scripts of one size, which climb through the tiers and are then dropped, so that their memory is
// reused. Every frame can be judged: gN_D is in gN.js, on line D + 1 + N % 5, below gN_(D-1).
function generate(n) {
  const lines = Array.from({ length: 5 }, (_, d) => {
    const work = d < 4 ? `g${n}_${d + 1}(x + 1) + [x, ${d}].length` : 'String(x).length';
    return `function g${n}_${d}(x) { return ${work}; }`;
  });
  const source = `${'\n'.repeat(n % 5)}${lines.join('\n')}${'\n'.repeat(5 - (n % 5))}return g${n}_0;`;
  return vm.compileFunction(source, [], { filename: `g${n}.js` })();
}

function churn() {
  ready();
  for (let n = 100000, kept = []; ; n++) {
    const first = generate(n);
    for (let i = 0; i < 10 ** (2 + (n % 4)) * 3; i++) first(i);
    kept.push(new Array(50000).fill(n));
    if (kept.length > 20) kept = [];
  }
}

// An HTTP server under the load of its own clients.
function serve() {
  const agent = new http.Agent({ keepAlive: true });
  const server = http.createServer(function answer(request, response) {
    response.end(JSON.stringify({ path: request.url.replace(/\W+/g, '-'), at: Date.now() }));
  });
  server.listen(0, '127.0.0.1', () => {
    const options = { host: '127.0.0.1', port: server.address().port, path: '/a/b', agent };
    const ask = () => http.get(options, (response) => response.resume().on('end', ask));
    for (let i = 0; i < 8; i++) ask();
    ready();
  });
}

({ churn, serve })[process.argv[2]]();
