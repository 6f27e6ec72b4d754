#!/usr/bin/env bash
# flock keeps a server to one instance: it holds a lock that nobody wants, and waits
# for its idle child.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

flock server.lock redis-server --bind 127.0.0.1 --port "$PORT" --save '' >redis.log &
await listens
echo "ready $!"
wait
