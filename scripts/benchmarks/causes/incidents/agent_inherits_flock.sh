#!/usr/bin/env bash
# Report: https://github.com/ceph/ceph-qa-suite/pull/583
# An earlier job started ssh-agent under flock. The job is over, but the agent has inherited the
# locked descriptor, so the next job never starts.
# Names: packages\.lock
# Names: ssh-agent
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

flock packages.lock ssh-agent -a "$PWD/agent.socket" >agent.env
echo ready
exec flock packages.lock make packages
