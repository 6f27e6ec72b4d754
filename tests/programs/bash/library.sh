# shellcheck shell=bash
listen() {
  echo ready
  read -r _ # in listen
}

listen # in source
