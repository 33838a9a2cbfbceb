// One of Bugsink's events as a row.
import type { Issue } from '../../core/observations.js';
import { type EventRow, secondsAround } from '../../kit/events.js';
import { shown } from '../../kit/net/agents.js';
import { TEST_ENVIRONMENT } from '../../kit/test-event.js';
import type { BugsinkApi, EventTags, ListedEvent, ListedIssue } from './api.js';

/** An event with no level is an error, and so is one with a level that is not known. */
const NO_ERRORS = ['debug', 'info', 'log', 'warning', 'warn'];

function issueOf({ config, setup }: BugsinkApi, listed: ListedIssue, from: number): Issue {
  const [firstRelease] = listed.events_at ?? [];
  const isNew = firstRelease === undefined ? listed.first_seen >= from : firstRelease === setup.config.release;
  return {
    id: listed.friendly_id ?? listed.id,
    alias: listed.id,
    title: [listed.calculated_type, listed.calculated_value].filter(Boolean).join(': '),
    link: shown(`${config.url}/issues/issue/${encodeURIComponent(listed.id)}/event/last/`),
    age: isNew ? 'new' : 'known',
  };
}

/** The app's own stamp, unless its clock puts the event after its arrival, or before a window in which it arrived. */
function timeOf({ timestamp, ingested_at: arrival }: ListedEvent, from: number): number {
  return timestamp > arrival || timestamp < from ? arrival : timestamp;
}

/** Null for a test event, which is not the app's. `from` is the start of the time that is being read. */
export function rowOf(
  api: BugsinkApi,
  { issue, event, tags }: { issue: ListedIssue; event: ListedEvent; tags: EventTags },
  from: number,
): EventRow | null {
  const { release, environment, level } = tags;
  if (environment === TEST_ENVIRONMENT) return null;
  const isError = !NO_ERRORS.includes(level?.toLowerCase() ?? '');
  const range = secondsAround(timeOf(event, from));
  return { ...range, release, environment, isError, count: 1, issue: isError ? issueOf(api, issue, from) : undefined };
}
