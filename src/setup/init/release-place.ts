// Where an answer names the app's release. A version of something else, such as an API or a server, is left alone.
import { answersAs, isSha, versionOf } from '../../core/releases.js';
import { isTree, jsonOf } from '../../kit/json.js';
import type { Answer } from '../../kit/net/request.js';
import { releaseIn } from '../../probes/answer.js';

export interface ReleasePlace {
  /** The probe's `release`. */
  place: { header: string } | { json: string };
  value: string;
}

/** In lower case and without separators: `x-app-version`, `gitSha`, `build.version`. */
const OWNER = '(?:app|application|service|sentry|build|git|source|deploy|deployment|image|info|meta|data|details)';
const RELEASE_NAME = new RegExp(
  `^x?${OWNER}{0,2}(?:release|version|revision|commit|sha|build)(?:id|name|sha|hash|version)?$`,
);
const FIELD_NAME = /^[A-Za-z_][\w-]*$/;
const DEEPEST_FIELD = 3;

/** The surest first: `shop@2.0.0`, `2.0.0`, a commit. */
const SHAPES = [/^[\w./@-]+@v?[\w.+-]+$/, /^v?\d+\.\d+\.\d+[\w.+-]*$/, /^(?=.*[a-f])[0-9a-f]{7,40}$/];

const isReleaseName = (name: string): boolean => RELEASE_NAME.test(name.toLowerCase().replace(/[^a-z]/g, ''));

function fieldsOf(data: unknown, above: string[]): string[][] {
  if (!isTree(data)) return [above];
  if (above.length === DEEPEST_FIELD) return [];
  return Object.entries(data).flatMap(([key, value]) => (FIELD_NAME.test(key) ? fieldsOf(value, [...above, key]) : []));
}

const jsonPathOf = (keys: string[]): string =>
  `$${keys.map((key) => (key.includes('-') ? `['${key}']` : `.${key}`)).join('')}`;

/** `known` is a release of this app, if the user has named one. `service` may start a header's name. */
export function releasePlaceOf(answer: Answer, service: string, known: string | undefined): ReleasePlace | undefined {
  const headers = answer.headerNames.filter((name) => isReleaseName(name.replace(`${service.toLowerCase()}-`, '')));
  const fields = fieldsOf(answer.truncated ? null : jsonOf(answer.text), []).filter((keys) =>
    isReleaseName(keys.join('')),
  );
  const places = [...headers.map((header) => ({ header })), ...fields.map((keys) => ({ json: jsonPathOf(keys) }))];
  // A version number can never name a release that is a commit, nor the reverse.
  const canName = (value: string): boolean => !known || isSha(versionOf(known)) === isSha(versionOf(value));
  const all = places.map((place) => ({ place, value: releaseIn(answer, place) ?? '' }));
  const found = all.filter(({ value }) => canName(value));
  const isCalledRelease = ({ place, value }: ReleasePlace): boolean =>
    /release/i.test(Object.values(place).join()) && /^[\w.+-]*\d[\w.+-]*$/.test(value);
  const [named, ...plainer] = SHAPES.map((shape) => found.find(({ value }) => shape.test(value)));
  return (
    all.find(({ value }) => known && value && answersAs(known, value)) ??
    named ??
    found.find(isCalledRelease) ??
    plainer.find(Boolean)
  );
}
