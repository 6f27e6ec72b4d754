#!/usr/bin/env bash
# grep reads a pipe from `tail -f`, and the log has nothing new.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

echo started >app.log
tail -f app.log | grep ERROR &
echo "ready $!"
wait
