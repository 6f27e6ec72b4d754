#!/usr/bin/env bash
# A consumer has asked an idle redis for the next job. There is none, so no answer comes.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_redis
echo ready
exec redis-cli -p "$PORT" blpop jobs 0
