// With no tracker, the release is known only by what names it at the URL, in the config's `image` or on requests.
import { servedSoFar } from '../facts/served.js';
import { liveOf } from '../facts/state.js';
import type { Policy } from '../policy.js';
import { answersAs, versionOf } from '../releases.js';
import { list } from '../words.js';
import { type Case, conclude, type Finding } from './finding.js';

const MOVING_TAG = /^(latest|stable|main|master|prod|production|live|current|edge|release)$/i;
const isVersion = (text: string): boolean => /^v?\d+\.\d+/.test(text);

/** A repository alone, a tag that moves and another version all fit other releases too. */
export function imageNamesRelease({ release }: Pick<Policy, 'release'>, image: string): boolean {
  if (/sha256:[\da-f]{12}/.test(image)) return true;
  const tag = /:([^:/]+)$/.exec(image)?.[1];
  const named = tag ?? image;
  if (answersAs(release, named) || named.split(/[-_]/).some((part) => answersAs(release, part))) return true;
  return tag !== undefined && !MOVING_TAG.test(tag) && !(isVersion(tag) && isVersion(versionOf(release)));
}

export function judgeNamedRelease({ policy, facts }: Case): Finding {
  const isLive = liveOf(facts) !== null;
  const signs = {
    probe: [...facts.probes.values()].some(({ namedRelease }) => namedRelease),
    image: isLive && (policy.images ?? []).some((image) => imageNamesRelease(policy, image)),
    label: servedSoFar(policy, facts).rules.label > 0,
  };
  const words = { probe: "the probe's answer", image: "the containers' image", label: 'the label on requests' };
  const via = (Object.keys(signs) as (keyof typeof signs)[]).filter((sign) => signs[sign]);
  return conclude(
    'release',
    [
      via.length === 0 && {
        status: 'unproven',
        reason: 'no_match',
        summary: `there is no tracker, and nothing else has named ${policy.release}`,
        next: isLive ? policy.advice.announceRelease : 'Fix what url and containers report first.',
        reproduce: policy.command,
        waiting: 'release not named yet',
      },
    ],
    {
      summary: `${policy.release} is named by ${list(via.map((sign) => words[sign]))}`,
      evidence: { release: policy.release, environment: null, seen_on: via },
    },
  );
}
