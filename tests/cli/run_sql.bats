#!/usr/bin/env bats
# etc/sbatch/run-sql against a scripted coordinator, in a network namespace of its own.
# shellcheck disable=SC2016 # commands for an inner shell

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  # Statement N gets reply-N: header lines, then the body on the last line. Each request is noted in `asked`.
  cat > answer << 'END'
#!/bin/bash
read -r method path _
[ "$method" != DELETE ] || path="DELETE $path"
while read -r header && header=${header%$'\r'} && [ -n "$header" ]; do
  case $header in
    Content-Length:*) read_bytes=${header#*: } ;;
    X-Presto-User:* | *NONE) ;;
    X-Presto-*) sent+=" [${header#X-Presto-}]" ;;
  esac
done
read -r -N "${read_bytes:-0}" body
echo "${body:-$path}${sent:-}" >> asked
reply=reply-$(wc -l < asked)
[ -e "$reply" ] || echo '{}' > "$reply"
printf 'HTTP/1.0 200 OK\r\n%b\r\n%s' "$(sed '$d; s/$/\\r\\n/' "$reply" | tr -d '\n')" "$(tail -n 1 "$reply")"
END
  chmod +x answer
  unshare --net sh -c 'ip link set lo up && exec socat TCP4-LISTEN:8080,reuseaddr,fork EXEC:./answer' 3>&- &
  server=$!
  until [ "$(< "/proc/$server/comm")" = socat ] && [ -n "$(nsenter -t $server -n ss -Hltn)" ]; do sleep 0.01; done
  export PRESTO_SERVER=http://127.0.0.1:8080 PATH=$PRESTO_STAGE/bin:$PATH
}

teardown() { kill "$server"; }

sql() { run nsenter -t "$server" -n "$BATS_TEST_DIRNAME/../../etc/sbatch/run-sql" "$@"; }

@test "rows of all pages are printed with their digits intact" {
  echo '{"nextUri": "http://127.0.0.1:8080/next", "data": [[9007199254740993, -9223372036854775808, 0.1, 2.0]]}' > reply-1
  printf '%s\n' '{"data": [["a\tb\\", null, "null", "\\N\u0000", -1e300, true, [9007199254740993]]]}' > reply-2
  sql 'SELECT 1'
  [ "$status" = 0 ]
  [ "$output" = $'9007199254740993\t-9223372036854775808\t0.1\t2\na\\tb\\\\\t\\N\tnull\t\\\\N\\0\t-1e+300\ttrue\t[9007199254740993]' ]
}

@test "what a statement sets holds for the next ones" {
  printf '%s\n' 'x-presto-set-session: a=2' '{}' > reply-1
  printf '%s\n' 'X-Presto-Set-Catalog: tpch' 'X-Presto-Set-Schema: sf1' 'X-Presto-Clear-Session: b' '{}' > reply-2
  printf '%s\n' 'X-Presto-Added-Prepare: q=SELECT+1' 'X-Presto-Started-Transaction-Id: 7' '{}' > reply-3
  PRESTO_SESSION=a=1,b=1 sql A B C D
  diff asked - << 'END'
A [Session: a=1,b=1]
B [Session: b=1,a=2]
C [Catalog: tpch] [Schema: sf1] [Session: a=2]
D [Catalog: tpch] [Schema: sf1] [Transaction-Id: 7] [Prepared-Statement: q=SELECT+1] [Session: a=2]
ROLLBACK [Catalog: tpch] [Schema: sf1] [Transaction-Id: 7] [Prepared-Statement: q=SELECT+1] [Session: a=2]
END
  [[ $status = 1 && $output == *"the transaction was left open"* ]]
}

@test "a transaction that is committed is no fault" {
  printf '%s\n' 'X-Presto-Started-Transaction-Id: 7' '{}' > reply-1
  printf '%s\n' 'X-Presto-Clear-Transaction-Id: true' '{}' > reply-2
  sql 'START TRANSACTION' COMMIT
  [ "$status $(wc -l < asked)" = "0 2" ]
}

@test "nothing runs if a comment, a string or a name is not closed" {
  for open in '/*' "'" '"'; do
    sql A $'B;\r\n'"$open C; D"
    [[ $status = 2 && $output == *"begins on line 2 is not closed"* && ! -e asked ]]
  done
}

@test "an answer that is too deep, has no rows for data, or has failed without a word is a failure" {
  perl -e 'print "{\"data\": ", "[" x 100000, "]" x 100000, "}\n"' > reply-1
  echo '{"data": "rows"}' > reply-2
  echo '{"stats": {"state": "FAILED"}}' > reply-3
  echo '{"stats": {"state": "RUNNING"}, "data": [[1]]}' > reply-4
  for words in 'nested too deeply' 'no rows' 'has failed' 'while the query is RUNNING'; do
    sql A
    [[ $status = 1 && $output == *"$words"* ]]
  done
}

@test "files, standard input and arguments run in the order given, and each repeat in a new session" {
  printf 'B;\r\nC;\r\n' | iconv -t UTF-16 > two.sql
  echo E > one.sql
  printf '%s\n' 'X-Presto-Set-Schema: s' '{}' > reply-5
  sql A -f two.sql one.sql --repeat 2 -f - <<< F
  round=$'A\nB [Client-Info: two.sql:1]\nC [Client-Info: two.sql:2]\nE [Client-Info: one.sql]\nF'
  [ "$status $(< asked)" = "0 $round"$'\n'"$round" ]
  rm asked
  sql < <(seq -s, 30000)
  [ "$status $(< asked)" = "0 $(seq -s, 30000)" ]
}

@test "a file that is missing, empty, endless or not UTF-8 is named, and nothing runs" {
  : > empty.sql
  printf "SELECT 'caf\xe9'" > latin.sql
  for file in absent.sql empty.sql latin.sql /dev/zero .; do
    sql A -f $file
    [[ $status = 2 && $output == *"cannot run $file: "* && ! -e asked ]]
  done
}

@test "semicolons end statements, but not in strings, names and comments" {
  sql $'\xef\xbb\xbfA ;\r\n' "B ';''' \";\" /* ; */; C; -- the end; really"
  [ "$status" = 0 ]
  [ "$(< asked)" = $'A\nB \';\'\'\' ";" /* ; */\nC' ]
}

@test "a failed statement ends the run, and an empty one or a missing server is bad usage" {
  echo '{"error": {"message": "no such table"}}' > reply-1
  sql A B
  [ "$status $output $(< asked)" = "1 run-sql: no such table A" ]
  PRESTO_SERVER=http://127.0.0.1:1 sql A
  [[ $status = 1 && $output == *"Connection refused" ]]
  sql ''
  [ "$status" = 2 ]
  PRESTO_SERVER='' sql A
  [ "$status" = 2 ]
}

@test "a query is cancelled when its client gets a signal, or its rows cannot be written" {
  for number in {1..200}; do echo '{"nextUri": "http://127.0.0.1:8080/next", "data": [[1]]}' > "reply-$number"; done
  client=(nsenter -t "$server" -n presto-slots run-sql A B)
  run bash -c '"$@" | head -n 1; echo "${PIPESTATUS[0]}"' - "${client[@]}"
  [[ $(tail -n 1 asked) = 'DELETE /next' && $output = $'1\n'* ]]
  rm asked
  run bash -c '"$@" > /dev/full' - "${client[@]}"
  [[ $status = 1 && $output == *"[output-failed]"* && $(xargs < asked) = 'A DELETE /next' ]]
  rm asked
  run bash -c '"$@" & until [ -s asked ]; do sleep 0.01; done; kill $!; wait $!' - "${client[@]}"
  [[ $status = 143 && $(tail -n 1 asked) = 'DELETE /next' ]]
}

@test "a comment ends at a carriage return, and no statement runs if one argument is in UTF-16 or empty" {
  sql A $'\xff\xfeSELECT 1'
  [[ $status = 2 && $output == *UTF-16* ]]
  sql A '-- nothing'
  [ "$status" = 2 ]
  sql $'A; -- first\rB'
  [ "$(< asked)" = $'A\n-- first\rB' ]
}

@test "after USE, a bare table of the coordinator's own is metadata too" {
  printf '%s\n' 'X-Presto-Set-Catalog: system' 'X-Presto-Set-Schema: runtime' '{}' > reply-1
  PRESTO_SESSION=native_cudf_exchange_enabled=true sql 'USE system.runtime' 'SELECT 1 FROM nodes' 'SELECT 1 FROM hive.a.b'
  [ "$(sed 's/.*=//' asked | xargs)" = "true] false] true]" ]
}

@test "statements about metadata run without the cuDF exchange, and queries with it" {
  PRESTO_SESSION=native_cudf_exchange_enabled=true,a=1 sql '/* first */ show tables' 'DESCRIBE t' 'ANALYZE t' \
    'SELECT 1 FROM hive."information_schema".tables' 'SELECT 1 FROM SYSTEM.runtime.nodes' \
    "SELECT system.a, 'information_schema.b' FROM t system" 'SHOW SESSION'
  [ "$status" = 0 ]
  [ "$(sed 's/.*Session: //; s/native_cudf_exchange_enabled/x/' asked | xargs)" = \
    "a=1] a=1] a=1] a=1,x=false] a=1,x=false] x=true,a=1] x=true,a=1]" ]
}
