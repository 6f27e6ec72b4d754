#!/usr/bin/env bash
# Report: https://github.com/redis/redis/issues/1694
# Someone suspended `redis-cli monitor`. redis keeps a copy of every command for it, without limit.
# Names: (?i)memory|heap|resident|RSS|redis-cli|$OTHER
# Names: (?i)leak|grow|stopped|unread|not read|full
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_redis
redis-cli -p "$PORT" monitor >monitor.log &
monitor=$!
await test -s monitor.log
kill -STOP "$monitor"
redis-cli -p "$PORT" -r -1 -i 0.005 set page "$(printf '%040000d' 1)" >/dev/null &
sleep 1
echo "ready $server $monitor"
wait
