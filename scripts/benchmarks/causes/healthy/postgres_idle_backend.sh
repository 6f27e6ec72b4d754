#!/usr/bin/env bash
# The backend of a pooled connection waits for its next query, outside any transaction.
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

start_postgres
{
  echo 'select 1;'
  sleep infinity
} | psql -q >client.log &
echo "ready $(backend_where "state = 'idle' and query like 'select 1%'")"
wait
