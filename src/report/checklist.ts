// The output of doctor, gate and falsify: a mark, a topic and a finding on each line.
import { plain } from './plain.js';
import type { Paint } from './style.js';

export interface Item {
  mark: string;
  topic: string;
  text: string;
  /** Lines below it, by their label. */
  details?: Record<string, string | undefined>;
}

const colourOf = (mark: string): 'green' | 'red' | 'yellow' =>
  /^ok$/i.test(mark) ? 'green' : /^(FAIL|FAKE|BROKEN)$/.test(mark) ? 'red' : 'yellow';

export function renderChecklist(items: Item[], paint: Paint): string {
  const widest = (pick: (item: Item) => string): number => Math.max(...items.map((item) => pick(item).length));
  const [marks, topics] = [widest(({ mark }) => mark), widest(({ topic }) => topic)];
  const lines = items.flatMap(({ mark, topic, text, details = {} }) => [
    `${paint(colourOf(mark), mark.padEnd(marks))}  ${plain(topic.padEnd(topics))}  ${plain(text)}`,
    ...Object.entries(details).flatMap(([label, value]) =>
      value ? `${' '.repeat(marks + topics + 4)}${label}: ${plain(value)}` : [],
    ),
  ]);
  return `${lines.join('\n')}\n`;
}
