#!/usr/bin/env bash
# Report: https://github.com/redis/redis/issues/1873
# redis answers nobody, because it is blocked in a write to its log. Here the log is a pipe whose
# reader has stalled, redis has a container's pid and mount namespaces, and hotstack
# looks at a client.
# Names: redis-server|$OTHER
# Names: (?i)pipe|serverLog|stdout
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

unshare --pid --fork --mount-proc redis-server --bind 127.0.0.1 --port "$PORT" --save '' \
  > >(exec sleep infinity) &
container=$!
await listens
server=$(pgrep -P "$container" -x redis-server)
redis-cli -p "$PORT" eval 'for i = 1, 5000 do redis.log(redis.LOG_WARNING, "slow key") end' 0 &
await grep -q pipe_write "/proc/$server/wchan"
echo "ready $$ $server"
exec redis-cli -p "$PORT" info
