#!/usr/bin/env bash
# A whole agent for roost, in one page. It keeps notes: each message is added to a file.
# Start it with no argument for a new conversation, or with the file of an old one.
set -u
notes=${1:-$PWD/notes-$$.txt}
encode() { printf %s "$1" | base64 | tr -d '\n'; }

# OSC 7501 gives roost the exact state, and the message is the text of the row.
status() { printf '\033]7501;state=%s:msg=%s\033\\' "$1" "$(encode "${2-}")"; }

# OSC 7577 says how to come back to this conversation, which lets roost reap and wake it.
resumable() {
  local self body mac
  self=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")
  body="pid=$$:time=$(date +%s):argv=$(encode "$self"),$(encode "$notes")"
  mac=$(printf %s "$body:${OSC7577_TOKEN-}" | { sha256sum || shasum -a 256; } 2>/dev/null)
  printf '\033]7577;%s:mac=%s\033\\' "$body" "${mac%% *}"
}

touch "$notes" && cat "$notes"
resumable
status idle
while IFS= read -r -p 'note> ' message; do
  status working "Writing it down"
  printf '%s\n' "$message" >>"$notes"
  status done "Noted, $(grep -c '' "$notes") so far. Anything else?"
done
