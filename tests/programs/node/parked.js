// Parks a worker thread in each of V8's tiers. Each prints "TIER CALLS", with the calls that V8
// itself sees, outermost first. The intrinsics only make the tiers certain.
'use strict';
const fs = require('fs');
const { Worker, isMainThread, workerData } = require('worker_threads');

const kTiers = ['interpreted', 'baseline', 'maglev', 'turbofan', 'replaced', 'abandoned'];
const intrinsic = (name) => new Function('f', `%${name}(f)`);
const gate = new Int32Array(new SharedArrayBuffer(4));
let armed = false;

function tell() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites;
  const sites = new Error().stack.slice(1).filter((site) => site.getFileName());
  const calls = sites.reverse().map((site) => `${site.getFileName()}:${site.getLineNumber()}`);
  fs.writeSync(1, `${workerData} ${calls.join(';')}\n`);
}

function park() {
  if (!armed) return 1;
  if (workerData === 'abandoned') intrinsic('DeoptimizeFunction')(outer);
  tell(); return Atomics.wait(gate, 0, 0);
}

class Größe {
  leaf(n) {
    const twice = n * 2;
    return twice + park();
  }
}
const size = new Größe();

const parts = {};
parts.middle = function (n) {
  const wide = n + 100000;
  return size.leaf(wide) + 1;
};

function outer(n) {
  const some = n & 7;
  const sum = parts.middle(some);
  return sum + 1;
}

function loop(replace) {
  for (let i = 0; ; i++) {
    if (i === 100) replace();
    armed = i === 200;
    outer(i);
  }
}

function work(tier) {
  intrinsic('NeverOptimizeFunction')(park);
  const chain = [size.leaf, parts.middle, outer, loop];
  if (tier === 'baseline') chain.forEach(intrinsic('CompileBaseline'));
  if (tier !== 'interpreted' && tier !== 'baseline') {
    chain.forEach(intrinsic('PrepareFunctionForOptimization'));
    for (let i = 0; i < 5; i++) outer(i);
    if (tier === 'replaced') loop(new Function('%OptimizeOsr(1)'));
    const maglev = tier !== 'turbofan' && process.config.variables.v8_enable_maglev;
    intrinsic(maglev ? 'OptimizeMaglevOnNextCall' : 'OptimizeFunctionOnNextCall')(outer);
    outer(1);
  }
  armed = true;
  [1].forEach((n) => outer(n));
}

if (isMainThread) {
  require('v8').setFlagsFromString('--allow-natives-syntax');
  for (const tier of kTiers) new Worker(__filename, { workerData: tier });
} else {
  work(workerData);
}
