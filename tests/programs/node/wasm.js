// Spins in WebAssembly, which only a perf map or a jitdump names. The argument is for how many
// milliseconds.
'use strict';

// (func (export "count_down") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const bytes = [
  ...[0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 1, 127, 0, 3, 2, 1, 0],
  ...[7, 14, 1, 10, ...Buffer.from('count_down'), 0, 0],
  ...[10, 16, 1, 14, 0, 3, 64, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 11],
];
const wasm = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from(bytes))).exports;

function outer() {
  require('fs').writeSync(1, 'ready\n');
  const end = Date.now() + Number(process.argv[2] ?? Infinity);
  while (Date.now() < end) wasm.count_down(10000000);
}

outer();
