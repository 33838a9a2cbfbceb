// What the hook blocked, and what it let through without a record. It holds none of an agent's message or commands.
import { appendFile, mkdir, rename, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { jsonOf } from '../kit/json.js';
import { MB, readText } from '../kit/text-input.js';

const [LOG, OLDER_LOG] = ['hook.jsonl', 'hook.1.jsonl'];
/** A log of this size becomes the older one, and the one before it goes. */
const LOG_LIMIT_BYTES = 256 * 1024;

const eventSchema = z.object({
  at: z.string(),
  action: z.enum(['blocked', 'let_through']),
  /** A claim about production, a deploy to it, or a claim that the work is done. */
  about: z.enum(['claim', 'deploy', 'done']),
  service: z.string().optional(),
  release: z.string().optional(),
  reason: z.string(),
});

export type HookEvent = z.infer<typeof eventSchema>;

export async function logHookEvent(out: string, event: HookEvent): Promise<void> {
  const file = join(out, LOG);
  await mkdir(out, { recursive: true });
  await appendFile(file, `${JSON.stringify(event)}\n`);
  if ((await stat(file)).size >= LOG_LIMIT_BYTES) await rename(file, join(out, OLDER_LOG));
}

/** Newest first. */
export async function hookEvents(out: string): Promise<HookEvent[]> {
  const texts = await Promise.all([OLDER_LOG, LOG].map((name) => readText(join(out, name), MB).catch(() => '')));
  return texts
    .flatMap((text) => text.split('\n'))
    .flatMap((line) => eventSchema.safeParse(jsonOf(line)).data ?? [])
    .reverse();
}
