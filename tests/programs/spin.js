'use strict';

function leaf(step) {
  let sum = 0;
  for (let i = 0; i < step; i++) sum = (sum * 31 + i) % 1000003; // in leaf
  return sum;
}

function outer() {
  for (let i = 0; i < 200; i++) leaf(10000);
  // node writes its jitdump through a buffer of 2 MB, which only more code will flush.
  for (let i = 0; i < 4000; i++) new Function(`return ${i};`)();
  require('fs').writeSync(1, 'ready\n');
  for (;;) leaf(10000000);
}

outer();
