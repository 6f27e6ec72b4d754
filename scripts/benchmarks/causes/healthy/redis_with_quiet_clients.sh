#!/usr/bin/env bash
# redis has a pool of silent connections, a subscriber and a consumer that waits for a job.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_redis
hold_connections 30
redis-cli -p "$PORT" subscribe news >/dev/null &
redis-cli -p "$PORT" blpop jobs 0 &
sleep 0.5
echo "ready $server"
wait
