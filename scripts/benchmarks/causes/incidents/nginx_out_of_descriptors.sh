#!/usr/bin/env bash
# Report: https://github.com/hypothesis/h/pull/6770
# nginx's worker has reached its limit of open files. Twice a second it tries to accept the
# connections that wait, and fails.
# Names: EMFILE|(?i:too many open|(descriptors|open files).*limit|limit.*(descriptors|open files))
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_nginx 64
hold_connections 100
await grep -q 'accept4() failed' error.log
echo "ready $worker"
wait
