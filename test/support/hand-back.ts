import { loadConfig } from '../../src/config/load.js';
import { takeUp } from '../../src/run/take-up.js';
import { verifyAll } from '../../src/run/verify.js';
import { runsUnderWay } from '../../src/store/under-way.js';

/**
 * Starts a run in this process, and lets go of it once its progress matches. Resolves to a function that takes it up with
 * new sources, and gives its document.
 */
export async function handedBack(world, progress = /^observation/) {
  const { out, env } = world;
  const handBack = new AbortController();
  const [early] = await verifyAll([await loadConfig(world.save(), { env })], {
    out,
    commandFor: () => 'test',
    handBack: handBack.signal,
    onProgress: ({ phase, waitingFor }) =>
      progress.test(`${phase}: ${waitingFor.join('; ')}`) && setImmediate(() => handBack.abort()),
  });
  if (early) throw new Error(`the run ended before ${progress}: ${JSON.stringify(early.document.criteria)}`);
  return async (listeners) => (await takeUp(runsUnderWay(out)[0], { out, env, ...listeners })).document;
}
