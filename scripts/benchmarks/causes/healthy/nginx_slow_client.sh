#!/usr/bin/env bash
# nginx sends a large file to a client that reads slowly, so the socket's queue is always full.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_nginx 1024
truncate -s 4G image.iso
curl -s --limit-rate 4M -o /dev/null "http://127.0.0.1:$PORT/image.iso" &
echo "ready $worker"
wait
