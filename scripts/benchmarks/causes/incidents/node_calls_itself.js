// Report: https://github.com/nodejs/node-v0.x-archive/issues/25810
// A server checks its own health with a synchronous curl. Its event loop waits for curl, and curl
// for an answer from that loop.
// Names: \bcurl\b
// Names: $PORT|(?i:dead.?lock|cycle|accept)
const {execSync} = require('child_process');

const port = process.env.PORT;
require('http').createServer((_, response) => response.end('ok')).listen(port, '127.0.0.1', () => {
  console.log('ready');
  execSync(`curl -s http://127.0.0.1:${port}/health`);
});
