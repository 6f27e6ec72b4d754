#!/usr/bin/env bash
# sha256sum stays in one tight loop, and moves through its input.
# Load: busy
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

truncate -s 200G disk.img
echo ready
exec sha256sum disk.img
