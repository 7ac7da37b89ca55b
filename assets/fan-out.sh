#!/bin/sh
# Gives each argument to an agent as a task of its own, and prints the results as they come in.
set -eu
left=$(for task in "$@"; do printf %s "$task" | roost run -; done)
while [ -n "$left" ]; do
  # shellcheck disable=SC2086  # The ids are meant to be split.
  ready=$(roost wait --any --timeout 3600 $left) || [ -n "$ready" ]
  id=${ready% *} state=${ready#* }
  if [ "$state" = needs_input ] && roost show "$id" --json | grep -q '"dialog":null'; then
    roost reply "$id" "Use your own judgement." 2>/dev/null
    continue
  fi
  echo "$state $(roost show "$id" | sed -n '/^Last answer$/,$p' | sed 1d)"
  left=$(echo "$left" | grep -v "$id") || true
done
