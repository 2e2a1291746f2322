#!/usr/bin/env bats
# The manual stays short, and its links lead somewhere.

load ../common/helpers

@test "the README and the user's pages have under 11,000 words together" {
    assert [ "$(cat "$ROOT"/README.md "$ROOT"/docs/*.md | wc -w)" -lt 11000 ]
}

@test "every link in the docs has its file and its heading" {
    local page link file count=0
    while IFS=: read -r page link; do
        file=$(dirname "$page")/${link%#*}
        [[ $link != "#"* ]] || file=$page
        [[ -e $file ]] || fail "$page links to $link"
        [[ $link != *"#"* ]] ||
            sed -nE 's/^#+ //; T; s/[^a-zA-Z0-9_ -]//g; s/ /-/g; s/.*/\L&/p' "$file" | grep -qxF "${link#*#}" ||
            fail "$page links to $link"
        count=$((count + 1))
    done < <(grep -oP '\]\(\K(?!https:)[^)]+' "$ROOT"/*.md "$ROOT"/docs/{,*/}*.md)
    assert [ $count -gt 100 ]
}
