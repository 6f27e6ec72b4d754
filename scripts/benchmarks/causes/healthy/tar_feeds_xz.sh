#!/usr/bin/env bash
# tar is nearly always blocked on a full pipe, because xz, which is getting on, is slower.
# Load: busy
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

tar -cf - /usr/lib 2>/dev/null > >(exec xz -T1 -6 >/dev/null) &
echo "ready $!"
wait
