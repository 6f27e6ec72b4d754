#!/usr/bin/env bash
# Python's file server starts a thread and opens descriptors for each request, and ends them all.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

seq 500 >index.html
"$PYTHON" -m http.server --bind 127.0.0.1 "$PORT" 2>access.log &
server=$!
await listens
curl -s --rate 30/s "http://127.0.0.1:$PORT/?[1-100000]" >/dev/null &
echo "ready $server"
wait
