import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratch } from './servers.js';

/** A git repository on `main`, with `files` and all else in `dir` committed. */
export function checkoutWith(files, dir = scratch()) {
  const env = { PATH: process.env.PATH, HOME: dir, GIT_COMMITTER_DATE: '2020-01-01T00:00:00Z' };
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
      cwd: dir,
      env,
      stdio: 'pipe',
    });
  const write = (more) => {
    for (const [name, content] of Object.entries(more)) {
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), typeof content === 'string' ? content : JSON.stringify(content));
    }
  };
  const commit = () => {
    git('add', '--all');
    git('commit', '--allow-empty', '--message=work');
  };
  git('init', '--initial-branch=main');
  write(files);
  commit();
  return { dir, git, write, commit };
}
