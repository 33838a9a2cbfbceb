import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { AGENTS, launcher } from '../agents/hook/agents.js';
import { installHook, uninstallHook } from '../agents/hook/install.js';
import { type HookFlags, workplaceOf } from '../agents/hook/workplace.js';
import { writtenChecks } from '../config/checks-only.js';
import { readConfigFile } from '../config/file.js';
import { quote } from '../core/words.js';
import { plain } from '../report/plain.js';
import { findProject } from '../store/project.js';

/** The hook itself has nobody to tell. A global hook finds its files in each project. */
async function warningsFor(flags: HookFlags): Promise<string[]> {
  const { folder, named } = workplaceOf({}, flags);
  const missing = [named.config, named.key].filter((file) => file !== undefined && !existsSync(file));
  const config = named.config ?? findProject(folder).config;
  const raw = flags.checks && config ? await readConfigFile(config).catch(() => undefined) : undefined;
  const holdsNothing = flags.checks && !(raw && writtenChecks(raw).some(({ mustPass }) => mustPass));
  return [
    ...missing.map((file) => `${file} does not exist. Until it does, the hook blocks every claim about production.`),
    ...(holdsNothing ? ['--checks does nothing until the config has a required check.'] : []),
  ];
}

export async function hookInstallCommand(names: string[], flags: HookFlags & { global?: boolean }): Promise<number> {
  const root = flags.global ? homedir() : '.';
  const inUse = Object.entries(AGENTS)
    .filter(([, { file }]) => existsSync(join(root, dirname(file))))
    .map(([name]) => name);
  const wanted = names.length > 0 ? names : inUse.length > 0 ? inUse : ['claude'];
  const command = [
    ...launcher(),
    'hook',
    ...(flags.out ? ['--out', flags.out] : []),
    ...(flags.config ? ['--config', flags.config] : []),
    ...(flags.key ? ['--key', flags.key] : []),
    ...(flags.checks ? ['--checks'] : []),
    ...(flags.allowLoopback ? ['--allow-loopback'] : []),
    ...(flags.allowSynthetic ? ['--allow-synthetic'] : []),
  ]
    .map(quote)
    .join(' ');
  for (const [name, agent] of Object.entries(AGENTS).filter(([one]) => wanted.includes(one))) {
    const file = join(root, agent.file);
    const changed = await installHook(agent, file, command);
    process.stdout.write(
      `${plain(`${name}: ${file} ${changed ? 'now runs' : 'already runs'} \`${command}\`. ${agent.note ?? ''}`).trimEnd()}\n`,
    );
  }
  for (const warning of flags.global ? [] : await warningsFor(flags))
    process.stderr.write(`${plain(`warning: ${warning}`)}\n`);
  return 0;
}

export async function hookUninstallCommand(names: string[], flags: { global?: boolean }): Promise<number> {
  const root = flags.global ? homedir() : '.';
  let found = false;
  for (const [name, agent] of Object.entries(AGENTS).filter(([one]) => names.length === 0 || names.includes(one))) {
    const file = join(root, agent.file);
    if (!(await uninstallHook(file))) continue;
    found = true;
    process.stdout.write(`${plain(`${name}: ${file} no longer runs the hook.`)}\n`);
  }
  if (!found)
    process.stdout.write(
      `The hook is not installed ${flags.global ? 'in the home folder' : 'in this folder. For the home folder, add --global'}.\n`,
    );
  return 0;
}
