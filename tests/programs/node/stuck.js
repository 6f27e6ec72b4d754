// The ways in which a node process gets stuck at 100% of a CPU. The argument chooses one.
'use strict';
const ready = () => require('fs').writeSync(1, 'ready\n');

function score(i) {
  return (i * 31) % 7; // in score
}

function reconcile() {
  let total = 0;
  ready();
  for (let i = 0; ; i = (i + 1) % 1000) total = (total + score(i)) % 1000; // in reconcile
}

function parseAgent(text) {
  return /^(\w+\s?)*$/.test(text); // in parseAgent
}

// V8 interprets a regular expression the first time, and then compiles it.
function backtrack(warmUps) {
  for (let i = 0; i < warmUps; i++) parseAgent('curl');
  ready();
  parseAgent('a'.repeat(60) + '!');
}

// Holds most of the heap, and has it collected again and again. Left to itself, V8 would soon end
// the process.
function hoard() {
  const kept = Array.from({ length: 600000 }, (_, i) => ({ i }));
  globalThis.gc();
  ready();
  while (kept.length > 0) globalThis.gc();
}

const scenes = { reconcile, interpreted: () => backtrack(0), compiled: () => backtrack(5), hoard };
setTimeout(scenes[process.argv[2]], 1);
