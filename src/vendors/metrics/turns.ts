// Lets only a few replicas of a service be read at once, so that their pages are not all in memory together.

const AT_ONCE = 4;
/** A replica that takes longer to answer gives up its turn, so that one that hangs holds up no other. */
const PATIENCE_MS = 1000;

export class Turns {
  #free = AT_ONCE;
  #waiting: (() => void)[] = [];

  #pass(): void {
    const next = this.#waiting.shift();
    if (next) next();
    else this.#free += 1;
  }

  /** Runs `fetch` and then `digest` in one turn. */
  async take<Page, Result>(fetch: () => Promise<Page>, digest: (page: Page) => Promise<Result>): Promise<Result> {
    if (this.#free > 0) this.#free -= 1;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let isHeld = true;
    const release = (): void => {
      if (isHeld) this.#pass();
      isHeld = false;
    };
    const timer = setTimeout(release, PATIENCE_MS);
    try {
      return await digest(await fetch().finally(() => clearTimeout(timer)));
    } finally {
      release();
    }
  }
}
