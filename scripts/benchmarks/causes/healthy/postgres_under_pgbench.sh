#!/usr/bin/env bash
# A backend runs short transactions for pgbench.
# Load: busy
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_postgres
pgbench -qi 2>pgbench.log
pgbench -n -T 600 >pgbench.log &
echo "ready $(backend_where "application_name = 'pgbench' and query like 'UPDATE%'")"
wait
