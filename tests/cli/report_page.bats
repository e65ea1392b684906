#!/usr/bin/env bats
# The report's page in headless Chromium, in a network namespace with no way out.

bats_require_minimum_version 1.5.0

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  PATH=$PRESTO_STAGE/bin:$PRESTO_STAGE/tests:$PATH
}

edit_record() { jq -c "$2" "run/record/$1.json" > edited && mv edited "run/record/$1.json"; }

# browse [CHROMIUM_OPTION...] < SCRIPT: runs the script on the page of run/, and prints what it has given to say().
browse() {
  local as_root=()
  [ "$(id -u)" != 0 ] || as_root=(--no-sandbox)
  presto-slots report run --html > page.html || [ $? = 1 ]
  cat >> page.html << END
<script>
const said = [];
const say = (...words) => said.push(words.join(' '));
const one = selector => document.querySelector(selector);
const rows = table => all('#' + table + ' tbody tr').filter(row => row.offsetParent);
const cells = (row, count) => Array.from(row.cells, cell => cell.textContent).slice(0, count).join('|');
const headings = table => all('#' + table + ' th').map(heading => heading.textContent);
const press = (table, name) => all('#' + table + ' button').find(button => button.textContent === name).click();
const type = (input, words) => { input.value = words; input.dispatchEvent(new Event('input')); };
const hashChange = () => new Promise(done => addEventListener('hashchange', done, {once: true}));
(async () => { $(cat) })().catch(say).finally(() => { document.documentElement.textContent = '\n' + said.join('\n') + '\n'; });
</script>
END
  HOME=$PWD timeout 600 unshare --net chromium --headless "${as_root[@]}" --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --user-data-dir="$PWD/profile" \
    --window-size=1300,900 --virtual-time-budget=10000 "$@" --dump-dom "file://$PWD/page.html" 2> chromium.log | grep -v '<.*>'
}

@test "at 1,000 nodes the page leads to an idle rail, a failed link and their workers" {
  made-up-run run 1000 66
  edit_record gpu517 '.traffic.devices[1] |= ((.sent, .received) |= map(0))'
  sed -i '/"gpu700", "slot": 3}, "to": {"node": "gpu701", "slot": 5/s/"ok": true/"ok": false/' run/proof.json
  browse --blink-settings=preferredColorScheme=1 > said << 'END'
say(getComputedStyle(document.body).backgroundColor);
say(cells(rows('rails')[0], 3), 'is drawn as', one('#drawn').textContent);
say(cells(rows('legs')[0], 5));
say(cells(rows('legs')[1], 5));
say(all('#scale span').length, 'colours, of which', new Set(all('#scale span').map(span => span.style.background)).size, 'differ');
say(all('svg text').some(label => label.textContent === '10 min'), all('figure:first-child .query').length, 'marks', /iB\/s/.test(one('nav').parentNode.innerText));
say('heights', all('.chosen').slice(0, 2).map(line => line.getBBox().height > 0));

const link = rows('legs')[0].querySelector('a');
link.click();
await hashChange();
say(one('#drawn').textContent, rows('workers').length, rows('rails').length, all('.chosen')[1].getBBox().height > 0);
say(headings('workers').slice(0, 8), cells(rows('workers')[1], 8));
type(one('#node'), '');
await hashChange();

const box = one('#workers').parentNode;
box.scrollTop = 500;
say('scrolled', box.scrollTop);
press('workers', 'Worker');
press('workers', 'Worker');
say(cells(rows('workers')[0], 2), 'at', box.scrollTop);
type(box.parentNode.querySelector('input'), 'gpu3');
say(box.parentNode.querySelector('output').textContent);
END
  diff said - << 'END'
rgb(255, 255, 255)
gpu517|rdmap162s0:1|0% is drawn as gpu517
gpu700 slot 3|rdmap162s0:1|gpu701 slot 5|rdmap179s0:1|failed
gpu2 slot 0|rdmap145s0:1|gpu3 slot 0|rdmap145s0:1|21.5 Gb/s
8 colours, of which 8 differ
true 66 marks false
heights true,false
gpu700 8 4 true
Worker,Node,Slot,CPUs,NUMA,Memory,GPU,Rails 5593|gpu700|1|12-23,108-119|0|250 GiB|0000:11:00.0|rdmap145s0:1
scrolled 500
7999|gpu1000 at 0
8 of 8000 rows
END
}

@test "a crashed worker of a running step comes first, also in the dark" {
  made-up-run run 2
  for node in gpu1 gpu2; do
    edit_record $node '.ended = false | .updated = (now + 600 | floor) | .workers[].wait_status = null | .workers[].ucx = .workers[0].ucx'
  done
  edit_record gpu2 '.workers[5].wait_status = 11'
  browse --blink-settings=preferredColorScheme=0 > said << 'END'
say(getComputedStyle(document.body).backgroundColor, getComputedStyle(document.body).color);
say(one('h1').textContent, one('h1 + p').textContent.replace(/.*, /, '/ '));
const ending = headings('workers').indexOf('Ended with');
say(rows('workers').slice(0, 2).map(row => cells(row, 1) + ' ' + row.cells[ending].textContent));
END
  diff said - << 'END'
rgb(20, 24, 30) rgb(227, 231, 237)
FAILED: worker 13 ended with signal 11 (Segmentation fault) / running for 30 min 0 s
13 signal 11 (Segmentation fault),0 running
END
}

@test "the page of a refused run, or of a Java one, has no column of unknowns" {
  made-up-run run 2
  jq '.engine = "java"' run/step.json > edited && mv edited run/step.json
  for node in gpu1 gpu2; do edit_record $node '.workers[].ucx = {}'; done
  run -0 presto-slots report run --html
  [[ ${output#*<body>} == *'NO UCX'*'Ended with'* && $(sed '/<script>/,$d; 1,/<body>/d' <<< "$output") != *unknown* ]]
  rm -r run/record
  mv run/step.json run/refused.json
  run -1 presto-slots report run --html
  [[ $(sed '/<script>/,$d; 1,/<body>/d' <<< "$output") != *unknown* && $output != *'Ended with'* ]]
}
