'use strict';

function leaf(step) {
  let sum = 0;
  for (let i = 0; i < step; i++) sum = (sum * 31 + i) % 1000003; // in leaf
  return sum;
}

function outer() {
  for (let i = 0; i < 200; i++) leaf(10000);
  require('fs').writeSync(1, 'ready\n');
  for (;;) leaf(10000000);
}

outer();
