#!/bin/sh
# Usage: two-servers.sh 'FIRST COMMAND' 'SECOND COMMAND'
# Two inference servers on one card of 24 GiB. Each is told that its limit is the card's size, so one
# that takes a share of the card takes it of that. Each need is a limit and a context, and keeps the
# memory for its server from its first use of the card, however slowly it loads its model.

gpushim run --limit 14G --need 15G --wait 10m -- sh -c "$1" &
first=$!
gpushim run --limit 7G --need 8G --wait 10m -- sh -c "$2" &
second=$!
trap 'kill $first $second' INT TERM
wait $first && wait $second
