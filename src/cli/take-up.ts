// The process that `wait` starts in the background for a run whose own has ended.
import { AfterActions } from '../report/after-actions.js';
import { tellStarter } from '../run/background.js';
import { takeUp } from '../run/take-up.js';
import { runsUnderWay } from '../store/under-way.js';
import type { AfterFlags } from './afterwards.js';
import { interruptible } from './exit.js';
import { publish } from './publish.js';
import { keepHeapSmall } from './small-heap.js';

export async function takeUpCommand(run: string, { out }: { out: string }): Promise<number> {
  keepHeapSmall();
  const underWay = runsUnderWay(out, run).find(({ isAbandoned }) => isAbandoned);
  if (underWay) {
    const flags: AfterFlags & { runAfter?: boolean } = underWay.ticket.afterwards ?? {};
    await interruptible(async (signal, secondSignal) => {
      const after = new AfterActions(flags.reportOnly ?? false, secondSignal, true);
      const result = await takeUp(underWay, {
        ...{ out, signal, env: process.env },
        onBegun: () => void tellStarter({ runs: [run] }),
        onResult: (done) => void (flags.runAfter && after.start(done)),
      });
      if (result) await publish([result], flags);
      await tellStarter({ runs: [run] });
      await after.finished();
    });
  }
  await tellStarter({ runs: [run] });
  return 0;
}
