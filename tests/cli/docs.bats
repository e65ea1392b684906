#!/usr/bin/env bats
# The manual names what the product has.

setup() { cd "$BATS_TEST_DIRNAME/../.." || return; }

@test "docs/findings.md is what the table of findings makes" {
  diff <("$PRESTO_STAGE/tests/findings-page") docs/findings.md
}

@test "every code of the table is given by the product and asked for by a test" {
  local code unused=() untested=()
  while read -r code; do
    grep -rqw "Code::${code//-/_}" common helperd spank || unused+=("$code")
    grep -rqE "(^|[^a-z-])$code([^a-z-]|$)|Code::${code//-/_}\b" tests || untested+=("$code")
  done < <("$PRESTO_STAGE/tests/findings-page" | grep -oP '^\| `\K[a-z0-9-]+')
  printf 'never given: %s\nin no test: %s\n' "${unused[*]}" "${untested[*]}"
  [ "${#unused[@]} ${#untested[@]}" = "0 0" ]
}

@test "the reference and the man page list every option" {
  local options
  options=$(grep -oP '^    \{"\K[a-z-]+' common/model/options.cpp)
  [[ $options == workers*verbose ]]
  diff <(echo "$options") <(grep -oP '^\| `--presto-\K[a-z-]+' docs/reference.md)
  diff <(echo "$options") <(grep -oP '^\*--presto-\K[a-z-]+' docs/man/spank-presto.7.scd)
}

@test "every link in the manual leads to a file and a heading" {
  local page link target broken=()
  for page in README.md docs/*.md; do
    while read -r link; do
      target=$(dirname "$page")/${link%#*}
      [[ $link != '#'* ]] || target=$page
      [ -f "$target" ] || [ -d "$target" ] || broken+=("$page: $link")
      [[ $link != *'#'* ]] || sed -nE 's/^#+ //p' "$target" | tr -cd 'A-Za-z0-9 \n-' | tr 'A-Z ' a-z- |
        grep -qx "${link#*#}" || broken+=("$page: $link")
    done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
  done
  printf '%s\n' "${broken[@]}"
  [ ${#broken[@]} = 0 ]
}

@test "the architecture names every symbol that the plugin looks up in Slurm" {
  local symbols symbol
  symbols=$(grep -rhoP '(RTLD_DEFAULT, |find_slurm_symbol\(\w+, |find_in_pmi_plugin\()"\K\w+' spank |
    sed 's/^slurm_option_.*/slurm_option_*/' | sort -u)
  grep -x slurm_conf <<< "$symbols"
  while read -r symbol; do
    grep -qF "\`$symbol\`" docs/architecture.md || { echo "not named: $symbol" && false; }
  done <<< "$symbols"
}

@test "the developer's guide names every layer, and no two source files share a name" {
  diff <(grep -oP '^presto_layer\(\K\w+' common/CMakeLists.txt | sort) \
    <(sed -n '/^| Without I.O/,/^| To add/p' docs/develop.md | grep -oP '^\| `\K\w+' | sort)
  diff /dev/null <(find common helperd spank -name '*.[ch]pp' ! -name main.cpp -printf '%f\n' | sort | uniq -d)
}
