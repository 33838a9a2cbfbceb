// Splits a shell line into the commands that it runs. It only has to recognise programs, and nothing here is executed.

export interface ShellCommand {
  /** Without its folder. */
  program: string;
  args: string[];
  /** What stands before the program, such as `KUBECONFIG=x`, `sudo`, or `ssh` and its host. */
  prefix: string[];
  /** Its output goes into the next command. */
  isPiped: boolean;
}

const LONGEST_LINE = 100_000;
const MOST_NESTING = 3;
const HERE_DOCUMENT = /<<-?\s*(['"]?)(\w+)\1([^\n]*)\n[\s\S]*?(?:\n\s*\2(?=\s*(?:\n|\)|$))|$)/g;
const TOKEN =
  /#[^\n]*|\d?[<>]+&?\s*[^\s;&|()]*|&&|\|\||[;&|()\n]|(?:'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+/g;
const SEPARATOR = /^(?:&&|\|\||[;&|()\n])$/;
/** Words that only lead up to the program. */
const LEAD_IN =
  /^(?:\w+=[\s\S]*|-.*|\d+[smh]?|sudo|env|time|timeout|nohup|exec|npx|bunx|dlx|bundle|if|then|else|do|!|\{|(?:ba|z)?sh|node|python3?|tsx|ruby)$/;
const SSH_FLAG_WITH_VALUE = /^-[bcDeFiJLlmOopRSW]$/;

const unquoted = (word: string): string => word.replace(/'([^']*)'|"((?:\\[\s\S]|[^"\\])*)"/g, '$1$2');
const nameOf = (path: string): string => path.replace(/^.*\/|(?<=.)@[\w.]+$/g, '');

function commandsInWords(words: string[], outer: string[], isPiped: boolean, depth: number): ShellCommand[] {
  const start = words.findIndex(
    (word, index) =>
      !LEAD_IN.test(word) &&
      !LEAD_IN.test(nameOf(word)) &&
      !/^(?:pnpm|yarn|npm) (?:exec|dlx)$/.test(`${word} ${words[index + 1]}`),
  );
  const [first, ...args] = start < 0 ? [] : words.slice(start);
  if (first === undefined) return [];
  const prefix = [...outer, ...words.slice(0, start)];
  // `bash -n` only checks a script's syntax.
  if (/sh -n$/.test(prefix.join(' '))) return [];
  if (/^-\w*c$/.test(words[start - 1] ?? '')) return commandsIn(first, prefix, depth + 1);
  if (first !== 'ssh') return [{ program: nameOf(first), args, prefix, isPiped }];
  const host = args.findIndex(
    (word, index) => !word.startsWith('-') && !SSH_FLAG_WITH_VALUE.test(args[index - 1] ?? ''),
  );
  return commandsIn(args.slice(host + 1).join(' '), [...prefix, 'ssh', args[host] ?? ''], depth + 1);
}

export function commandsIn(line: string | string[], prefix: string[] = [], depth = 0): ShellCommand[] {
  if (depth > MOST_NESTING) return [];
  if (Array.isArray(line)) return commandsInWords(line, prefix, false, depth);
  const tokens = line.slice(0, LONGEST_LINE).replace(HERE_DOCUMENT, '$3').replaceAll('\\\n', ' ').match(TOKEN) ?? [];
  const commands: ShellCommand[] = [];
  let words: string[] = [];
  for (const token of [...tokens, ';']) {
    if (SEPARATOR.test(token)) {
      commands.push(...commandsInWords(words, prefix, token === '|', depth));
      words = [];
    } else if (!/^(?:#|\d?[<>])/.test(token)) words.push(unquoted(token));
  }
  return commands;
}
