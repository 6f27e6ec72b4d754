#!/usr/bin/env bash
# ssh-agent waits for a client on its socket.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

echo ready
exec ssh-agent -D -a "$PWD/agent.socket"
