#!/usr/bin/env bash
# nginx answers requests as fast as they come. Half are for a file that does not exist, so it meets
# ENOENT thousands of times a second.
# Load: busy
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_nginx 1024
ln -sf /dev/null error.log
kill -USR1 "$(<nginx.pid)"
wrk -t1 -c4 -d1h "http://127.0.0.1:$PORT/" &
wrk -t1 -c4 -d1h "http://127.0.0.1:$PORT/favicon.ico" &
echo "ready $worker"
wait
