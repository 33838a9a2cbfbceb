// The hook against a bare node, and the gate with a ledger of one run and of 100,000. Each figure is a median.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLI, report, scratch } from './support.mjs';

const cwd = scratch();
const node = (args, input = '') => spawnSync(process.execPath, args, { cwd, input, env: { PATH: process.env.PATH } });

/** In turns, so that a busy moment of the machine hits all alike. */
function medians(rounds, ...commands) {
  const times = commands.map(() => []);
  for (let round = 0; round < rounds; round += 1) {
    for (const [index, command] of commands.entries()) {
      const began = performance.now();
      const { status, stdout } = command();
      if (status !== 0) throw new Error(String(stdout));
      times[index].push(performance.now() - began);
    }
  }
  return times.map((list) => list.sort((a, b) => a - b)[list.length >> 1]);
}
const compare = (what, ms, base, most) =>
  report(
    what,
    `${ms.toFixed(0)} ms against ${base.toFixed(0)} ms, ${(ms / base).toFixed(2)}x`,
    `at most ${most}x`,
    ms <= most * base,
  );

const message = JSON.stringify({
  hook_event_name: 'Stop',
  last_assistant_message: 'Renamed a function. The tests pass.',
});
// A long session: 10 MB of earlier turns, and then a turn of 50 commands that deploy nothing.
const entry = (role, content) =>
  `${JSON.stringify({ type: role, timestamp: new Date().toISOString(), message: { role, content } })}\n`;
const call = (id) =>
  entry('assistant', [{ type: 'tool_use', id, name: 'Bash', input: { command: 'npm test && git status' } }]) +
  entry('user', [{ type: 'tool_result', tool_use_id: id, content: 'ok\n'.repeat(1000) }]);
const turn = entry('user', 'Go on.') + Array.from({ length: 50 }, (_, id) => call(id)).join('');
writeFileSync(join(cwd, 'session.jsonl'), turn.repeat(Math.ceil(10e6 / turn.length)));
const inSession = JSON.stringify({ ...JSON.parse(message), transcript_path: join(cwd, 'session.jsonl') });
const ofProduction = JSON.stringify({ last_assistant_message: 'Production uses another database.' });
const [bare, hook, hookInSession, hookReading] = medians(
  41,
  () => node(['-e', '0']),
  () => node([CLI, 'hook'], message),
  () => node([CLI, 'hook'], inSession),
  () => node([CLI, 'hook'], ofProduction),
);
compare('Hook with no claim, and bare node', hook, bare, 2.5);
compare('The same with a transcript of 10 MB', hookInSession, bare, 2.5);
report('Hook reading a message about production', `${hookReading.toFixed(0)} ms, ${(hookReading / bare).toFixed(2)}x`);

const { run } = JSON.parse(node([CLI, 'demo', '--json', '--out', 'one']).stdout);
const line = readFileSync(join(cwd, 'one/ledger.jsonl'), 'utf8');
node(['-e', 'fs.cpSync("one", "many", { recursive: true })']);
// The worst case: the record is the oldest, so all later lines have to be searched.
writeFileSync(
  join(cwd, 'many/ledger.jsonl'),
  line + Array.from({ length: 99_999 }, (_, n) => line.replaceAll('shop', `service-${n % 500}`)).join(''),
);
const gate = (out) => () => node([CLI, 'gate', join(out, run), '--out', out]);
const [one, many] = medians(11, gate('one'), gate('many'));
compare('Gate with 100,000 runs in the ledger, and with one', many, one, 2);

// With no record named, the time of every line is read.
const older = (n) => line.replace(/"ran_at":"[^"]+"/, `"ran_at":"${new Date(1e12 + n * 1000).toISOString()}"`);
writeFileSync(join(cwd, 'many/ledger.jsonl'), line + Array.from({ length: 99_999 }, (_, n) => older(n)).join(''));
const search = (out) => () => node([CLI, 'gate', '--env', 'demo', '--out', out]);
const [first, newest] = medians(11, search('one'), search('many'));
compare('Gate that looks for the newest of 100,000 runs of one service, and of one', newest, first, 2);
