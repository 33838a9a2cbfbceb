import { hasSettledRead, settledAt, settlingSources } from '../facts/phases.js';
import { countAgainst } from '../facts/series.js';
import { droppedEvents, errorEvents } from '../facts/tracker.js';
import { sumOf } from '../numbers.js';
import { type Role, sourcesOf } from '../policy.js';
import { duration, list, number, plural } from '../words.js';
import { type Case, conclude, type Finding, notFinished, type Shortfall, unread } from './finding.js';

interface Drop {
  /** For example `rate_limited/error_usage_exceeded`. `tracker.acceptLoss` may name either half. */
  why: string;
  /** Null for a loss that cannot be counted. */
  count: number | null;
  detail?: string;
}

const reproduceOf = ({ policy }: Case, role: Role): string => sourcesOf(policy, role)[0]?.reproduce ?? policy.command;
const describe = ({ why, count, detail }: Drop): string =>
  count === null ? `${detail} (${why})` : `${number(count)} ${why}`;
const counted = (drops: Drop[]): number => sumOf(drops, ({ count }) => count ?? 0);

/** Losses that leave no count: a setting, a server with no statistics, a canary that was turned away. */
function uncountedLosses({ policy, facts }: Case): Drop[] {
  const losses = sourcesOf(policy, 'drops').flatMap(({ id }) => {
    const good = facts.reads.get(id)?.good;
    if (good?.kind === 'absent') return [{ why: 'no_statistics', detail: good.detail }];
    return good?.kind === 'drops' ? good.standing : [];
  });
  const refusal = facts.tracker.canaryRefusal;
  if (refusal) losses.push({ why: 'rate_limited/canary', detail: `the canary was refused: ${refusal.detail}` });
  return losses.map((loss) => ({ ...loss, count: null }));
}

function settling(trial: Case): Shortfall | false {
  const { policy, facts, now } = trial;
  const { cut, tracker } = facts;
  if (!cut) {
    const stableIn = facts.live === null ? 0 : facts.live + policy.stableForMs - now;
    return notFinished(
      trial,
      'not tested: the canary goes out once the traffic is in',
      stableIn > 0 ? `stable in ${duration(stableIn)}` : undefined,
    );
  }
  const at = settledAt(policy, facts);
  if (at === null) {
    const [source] = sourcesOf(policy, 'canary');
    const gap = source && facts.reads.has(source.id) && unread(trial, source);
    if (gap) return gap;
    return {
      status: 'unproven',
      reason: 'canary_missing',
      summary: `the canary event has not come back after ${duration(now - (tracker.canary?.sentAt ?? cut.at))}`,
      next: 'The tracker is behind, or drops events. Check its status, quota and inbound filters, then run again.',
      reproduce: reproduceOf(trial, 'canary'),
      waiting: 'canary not back yet',
    };
  }
  if (facts.closingAt !== null) return false;
  if (now < at)
    return notFinished(
      trial,
      `${duration(at - now)} of tracker.settle were still to go`,
      `late errors, for at most ${duration(at - now)}`,
    );
  const pending = settlingSources(policy).filter((source) => !hasSettledRead(policy, facts, source));
  return notFinished(trial, `not read after settling: ${list(pending.map(({ name }) => name))}`, 'the last reads');
}

export function judgeTracker(trial: Case): Finding {
  const { policy, facts } = trial;
  const { canary, errors, sessions, acceptedByCut } = facts.tracker;
  const accepts = (why: string): boolean =>
    [why, ...why.split('/')].some((name) => policy.tracker.acceptLoss.includes(name));
  const losses = [...droppedEvents(policy, facts, 'lost'), ...uncountedLosses(trial)];
  const [lost, accepted] = [losses.filter(({ why }) => !accepts(why)), losses.filter(({ why }) => accepts(why))];
  const deliberate = droppedEvents(policy, facts, 'deliberate');
  const badSessions = sessions ? countAgainst(sessions, 'bad', facts.window?.start ?? policy.startedAt) : 0;
  const explained = errorEvents(errors) + (errors?.ignoredEvents ?? 0) + counted(deliberate) + counted(losses);
  const unexplained = errors ? Math.max(0, badSessions - explained) : 0;
  const assumed = canary?.state === 'unavailable';
  const unreadable = assumed && errors ? (acceptedByCut ?? 0) - errors.stored : 0;

  const sources = settlingSources(policy).filter((source) => source.role !== 'traffic');
  const shortfalls: (Shortfall | null | false)[] = [
    lost.length > 0 && {
      status: 'unproven',
      reason: 'errors_lost',
      summary: `errors can be missing from the tracker: ${list(lost.map(describe))}`,
      next: `Lift the cause and verify again. To accept this loss, add ${lost[0]?.why.split('/').at(-1)} to tracker.acceptLoss.`,
      reproduce: reproduceOf(trial, 'drops'),
      waiting: 'errors are being lost',
      lasting: true,
    },
    ...sources.map((source) => !hasSettledRead(policy, facts, source) && unread(trial, source)),
    unexplained > 0 &&
      !accepts('unexplained_sessions') && {
        status: 'unproven',
        reason: 'unexplained_sessions',
        summary: `${plural(badSessions, 'session')} of this release ended badly, and no event or known drop explains ${number(unexplained)}`,
        next: "Errors happened that the tracker does not show. Read the app's logs, and check the SDK's transport and the quota.",
        reproduce: reproduceOf(trial, 'sessions'),
        waiting: `${plural(unexplained, 'bad session')} unexplained`,
      },
    unreadable > 0 && {
      status: 'unproven',
      reason: 'ingestion_lag',
      summary: `the tracker has accepted ${plural(unreadable, 'event')} that cannot be read yet`,
      next: 'The tracker is behind. Run again later, or with the canary.',
      reproduce: reproduceOf(trial, 'drops'),
      waiting: 'accepted events not readable yet',
    },
    settling(trial),
  ];
  const roundTripMs = canary?.state === 'returned' ? canary.at - canary.sentAt : undefined;
  const path =
    roundTripMs === undefined
      ? `ingestion was assumed after ${duration(policy.tracker.settleMs)}`
      : `the canary came back in ${duration(roundTripMs)}`;
  const readNotes = sources.flatMap(({ id, role }) => {
    const good = facts.reads.get(id)?.good;
    if (good?.kind === 'absent' && role === 'sessions') return [`Bad sessions could not be checked: ${good.detail}`];
    return good?.kind === 'drops' ? good.notes : [];
  });
  const byReason = (drops: Drop[]): Record<string, number | null> =>
    Object.fromEntries(drops.map(({ why, count }) => [why, count]));
  return conclude('tracker', shortfalls, {
    summary: `${path}, and no error was lost${accepted.length > 0 ? ' but those accepted' : ''}`,
    evidence: {
      environment: policy.tracker.environment,
      canary: assumed ? 'assumed' : (canary?.state ?? 'not sent'),
      canary_id: canary?.id,
      canary_ms: roundTripMs,
      lost: byReason(lost),
      accepted_loss: byReason(accepted),
      deliberate_drops: byReason(deliberate),
      bad_sessions: badSessions,
    },
    notes: [
      ...(assumed ? [`Ingestion was assumed, not shown: ${canary.detail}`] : []),
      ...(accepted.length > 0 ? [`Lost, and accepted by tracker.acceptLoss: ${list(accepted.map(describe), 10)}`] : []),
      ...(unexplained > 0 && accepts('unexplained_sessions')
        ? [`${plural(unexplained, 'bad session')} unexplained, and accepted`]
        : []),
      ...(deliberate.length > 0 ? [`Dropped on purpose: ${list(deliberate.map(describe), 10)}`] : []),
      ...readNotes,
    ],
  });
}
