// A turn in each agent's transcript format. A step is `{ command, at, ending }`, or `{ user }` for a user's message.
const time = (at = Date.now()) => new Date(at).toISOString();
const PROMPT = { user: 'Ship it.', at: Date.now() - 3_000_000 };
const lines = (entriesOf) => (steps) =>
  [PROMPT, ...steps]
    .flatMap((step, index) =>
      entriesOf({ ending: 'succeeded', ...step, id: `call_${index}`, timestamp: time(step.at) }),
    )
    .map((entry) => `${JSON.stringify(entry)}\n`)
    .join('');

function claude({ user, command, ending, id, timestamp }) {
  const entry = (role, content) => ({ type: role, timestamp, message: { role, content } });
  if (user) return entry('user', user);
  const content = { succeeded: 'ok', failed: 'Exit code 1\nno', denied: "The user doesn't want to proceed." }[ending];
  return [
    entry('assistant', [{ type: 'tool_use', id, name: 'Bash', input: { command } }]),
    entry('user', [{ type: 'tool_result', tool_use_id: id, content, is_error: ending !== 'succeeded' }]),
  ];
}

const codex =
  (name, argumentsOf, outputOf) =>
  ({ user, command, ending, id, timestamp }) => {
    const item = (payload) => ({ timestamp, type: 'response_item', payload });
    if (user) return item({ type: 'message', role: 'user', content: [{ type: 'input_text', text: user }] });
    const output = ending === 'denied' ? 'exec command rejected by user' : outputOf(ending === 'failed' ? 1 : 0);
    return [
      item({ type: 'function_call', name, call_id: id, arguments: JSON.stringify(argumentsOf(command)) }),
      item({ type: 'function_call_output', call_id: id, output }),
    ];
  };

function gemini({ user, command, ending, id, timestamp }) {
  if (user) return { type: 'user', timestamp, content: [{ text: user }] };
  const output = `Output: text${ending === 'failed' ? '\nExit Code: 1' : ''}`;
  const status = ending === 'denied' ? 'cancelled' : 'success';
  const result = [{ functionResponse: { id, response: { output } } }];
  return {
    type: 'gemini',
    timestamp,
    content: '',
    toolCalls: [{ id, name: 'run_shell_command', args: { command }, status, result }],
  };
}

const cursor = ({ user, command }) =>
  user
    ? { role: 'user', message: { content: [{ type: 'text', text: `<user_query>\n${user}\n</user_query>` }] } }
    : { role: 'assistant', message: { content: [{ type: 'tool_use', name: 'Shell', input: { command } }] } };

export const TRANSCRIPTS = {
  claude: lines(claude),
  codex: lines(
    codex(
      'exec_command',
      (cmd) => ({ cmd }),
      (code) => `Wall time: 1 seconds\nProcess exited with code ${code}\nOutput:\nExit code: 7`,
    ),
  ),
  codexShell: lines(
    codex(
      'shell',
      (line) => ({ command: ['bash', '-lc', line] }),
      (code) => JSON.stringify({ output: '', metadata: { exit_code: code } }),
    ),
  ),
  gemini: lines(gemini),
  geminiJson: (steps) => {
    const messages = lines(gemini)(steps).trim().split('\n');
    return JSON.stringify({ startTime: time(PROMPT.at), messages: messages.map((line) => JSON.parse(line)) }, null, 2);
  },
  cursor: lines(cursor),
};
