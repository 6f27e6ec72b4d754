#!/usr/bin/env bash
# curl nearly always waits for a remote host, from which data comes slowly and steadily.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

link_to_remote
serve_slowly_from_remote
echo ready
exec curl -s -o blob http://192.0.2.2:8080/blob
