#!/bin/sh
# Prints the path of the real nvcc, inside its toolkit, or nothing. What PATH holds is often a link or a wrapper script.
# Usage: find-nvcc.sh CANDIDATE...
for candidate in "$@"; do
	found=$(command -v "$candidate") || continue
	found=$(realpath "$found")
	folder=$("$found" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ _HERE_=//p')
	[ -x "$folder/nvcc" ] && found=$(realpath "$folder/nvcc")
	echo "$found"
	break
done
