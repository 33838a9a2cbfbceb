// What a user does in a project's folder, with the built CLI.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cli, scratch } from '../../support/servers.js';
import { editConfig } from '../set-up.js';

/** A run that ends unproven takes its whole timeout. Any other ends as soon as it can. */
const TIMEOUT = { unproven: '20s', other: '2m' };

export class User {
  dir = scratch();
  env = {};

  run(...args) {
    return cli(args, { cwd: this.dir, env: this.env });
  }

  /** Writes the config, and shortens its waits. Returns what `init` printed. */
  async init(flags, settings = {}) {
    const { code, stdout, stderr } = await this.run('init', ...flags);
    expect(code, stderr).toBe(0);
    editConfig(this, { interval: '500ms', stableFor: '2s', ...settings });
    return stdout;
  }

  /** The text and advice of each finding that is not `ok`. */
  async doctor() {
    const findings = JSON.parse((await this.run('doctor', '--json', '--sample', '1s')).stdout);
    return findings
      .filter(({ level }) => level !== 'ok')
      .map(({ level, risk, text, next }) => `${risk ? 'RISK' : level} ${text}. ${next ?? ''}`);
  }

  /** `expected` only sets how long the run may take. */
  async verify(expected, ...flags) {
    const { stdout, stderr } = await this.run(
      'verify',
      '--json',
      '--timeout',
      TIMEOUT[expected] ?? TIMEOUT.other,
      ...flags,
    );
    expect(stdout, stderr).not.toBe('');
    return JSON.parse(stdout);
  }

  /** The only run verifies again offline, the gate takes it, and each check can go red. */
  async expectSoundRecord() {
    const out = join(this.dir, '.prodproof');
    const run = readdirSync(out).find((name) => existsSync(join(out, name, 'evidence.json')));
    for (const args of [['replay', join(out, run)], ['gate', '--allow-loopback'], ['falsify']]) {
      const { code, stdout, stderr } = await this.run(...args);
      expect(code, stdout + stderr).toBe(0);
    }
  }
}
