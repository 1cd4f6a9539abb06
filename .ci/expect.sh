#!/usr/bin/env bash
# Checks on commands, for a script that has set `work` to a folder of its own.
: "${work:?}"

fail() {
  cat "$work/output" >&2
  echo "error: $1" >&2
  exit 1
}

# exits STATUS COMMAND...
exits() {
  local expected=$1 status=0
  shift
  "$@" >"$work/output" 2>&1 || status=$?
  [ "$status" = "$expected" ] || fail "\`$*\` exited with $status, not $expected"
}

says() {
  local phrase
  for phrase in "$@"; do
    grep -qF -- "$phrase" "$work/output" || fail "the output above lacks \"$phrase\""
  done
}
