#!/usr/bin/env bash
# Report: https://github.com/IndySockets/Indy/issues/491
# The path to a server drops packets without a word, and no timeout takes effect. The client, here
# git, sits in connect while the kernel repeats its SYN.
# Names: 192\.0\.2\.2
# Names: (?i)connect|SYN
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

link_to_remote
lose_remote
git ls-remote git://192.0.2.2/app.git &
sleep 2
echo "ready $!"
wait
