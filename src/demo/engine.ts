// A stand-in for a container engine. It runs the app as a process, restarts it when it dies, and answers Docker's API.
import { type ChildProcess, fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import type { Reply } from './serve.js';

const RESTART_DELAY_MS = 400;

export class Engine {
  #id = randomBytes(32).toString('hex');
  #createdAt = new Date();
  #startedAt = new Date();
  #state = { Status: 'running', ExitCode: 0, Health: { Status: 'starting' } };
  #restarts = 0;
  #image: string;
  #env: Record<string, string>;
  #app: ChildProcess | undefined;
  #restart: NodeJS.Timeout | undefined;

  constructor(image: string, env: Record<string, string>) {
    this.#image = image;
    this.#env = env;
  }

  start(): void {
    this.#startedAt = new Date();
    this.#state = { Status: 'running', ExitCode: 0, Health: { Status: 'starting' } };
    // Nothing is inherited: no proxy, and no DSN of a real project.
    this.#app = fork(fileURLToPath(new URL('app.js', import.meta.url)), {
      env: this.#env,
      execArgv: [],
      detached: true,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.#app.on('message', () => {
      this.#state.Health.Status = 'healthy';
    });
    this.#app.on('exit', (code) => {
      this.#state = { Status: 'restarting', ExitCode: code ?? 137, Health: { Status: 'unhealthy' } };
      this.#restarts += 1;
      this.#restart = setTimeout(() => this.start(), RESTART_DELAY_MS);
    });
  }

  stop(): void {
    clearTimeout(this.#restart);
    this.#app?.removeAllListeners('exit').kill();
  }

  answer({ pathname }: URL): Reply {
    if (pathname === '/containers/json') return { body: [{ Id: this.#id, Names: ['/shop'], Labels: {} }] };
    if (pathname !== `/containers/${this.#id}/json`) return { status: 404, body: { message: 'page not found' } };
    const State = { ...this.#state, OOMKilled: false, StartedAt: this.#startedAt };
    return {
      body: {
        Id: this.#id,
        Name: '/shop',
        Created: this.#createdAt,
        RestartCount: this.#restarts,
        State,
        Config: { Image: this.#image },
      },
    };
  }
}
