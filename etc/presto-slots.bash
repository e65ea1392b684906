# shellcheck shell=bash
# Bash completion for presto-slots. It reads the program's own help, so it knows every command and option.

_presto_slots_commands() {
  "$@" --help 2> /dev/null | sed -n '/^subcommands:/I,$s/^  \([a-z][a-z-]*\).*/\1/p'
}

_presto_slots() {
  local program=$1 word=$2 option=$3 help placeholder words command=("${COMP_WORDS[1]}")
  COMPREPLY=()
  if [ "$COMP_CWORD" = 1 ]; then
    mapfile -t COMPREPLY < <(compgen -W "$(_presto_slots_commands "$program") --help --version" -- "$word")
    return
  fi
  words=$(_presto_slots_commands "$program" "${command[0]}")
  if [ -n "$words" ] && [ "$COMP_CWORD" = 2 ]; then
    mapfile -t COMPREPLY < <(compgen -W "$words --help" -- "$word")
    return
  fi
  if [ -n "$words" ]; then command+=("${COMP_WORDS[2]}"); fi
  # What follows is another program's command line.
  if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then return; fi

  # Bash cuts --name=value into three words.
  if [ "$word" = = ]; then word=; fi
  if [ "$option" = = ]; then option=${COMP_WORDS[COMP_CWORD - 2]}; fi
  help=$("$program" "${command[@]}" --help 2> /dev/null | sed -n 's/, \+-/,-/g; s/^ \{1,12\}-/,-/p')
  if [[ $option =~ ^--[a-z-]+$ ]]; then
    placeholder=$(sed -n "s/^[^ ]*$option\(,[^ ]*\)\? \([^ ]\+\).*/\2/p" <<< "$help")
  fi
  if [ -n "${placeholder:-}" ]; then
    # Words in lower case are the choices. With none, Bash falls back to file names.
    words=$(tr '|' '\n' <<< "$placeholder" | grep -x '[a-z]\+')
  else
    words=$(cut -d ' ' -f 1 <<< "$help" | tr , '\n' | grep -e '^--' | grep -v -e '^--presto-')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _presto_slots presto-slots
