// Records the changes and the problems of each pass as Kubernetes Events about the Secret.

import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { groupBy } from '../common/collections.ts';
import { catchFailure, Failure } from '../common/failure.ts';
import { fieldAt } from '../common/json.ts';
import { PAST_TENSE, type Verb } from '../common/log.ts';
import { formatTime, HOUR, MINUTE } from '../common/time.ts';
import type { KubeObject, ObjectRef } from '../kube/objects.ts';
import type { Store } from '../kube/store.ts';
import { type Problem, problemKey, problemText } from '../rotation/index.ts';
import type { Change } from './pass-log.ts';

const REASONS: Partial<Record<Verb, string>> = {
  create: 'Issued',
  replace: 'Issued',
  stage: 'Issued',
  update: 'Updated',
  promote: 'Promoted',
  restart: 'Restarted',
  drop: 'Dropped',
};
/** A repeated Event is written at most this often. Its count includes the repetitions in between. */
const REPEAT_INTERVAL = 5 * MINUTE;
/** By default, the API server deletes an Event an hour after its last write. */
const EVENT_LIFETIME = HOUR;
const MAX_MESSAGE_LENGTH = 1024;
/** Five hundred missing targets must not cause five hundred writes. */
const MAX_WARNINGS_PER_PASS = 10;

interface Series {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  count: number;
  firstSeen: number;
  lastSeen: number;
  /** The count and the time of the last attempt to write the Event. */
  attempt?: { count: number; time: number };
  stored?: KubeObject | undefined;
}

export class EventRecorder {
  readonly #series = new Map<string, Series>();

  record(changes: Change[], problems: Problem[], now: number): void {
    for (const [key, { lastSeen }] of this.#series) if (now - lastSeen > EVENT_LIFETIME) this.#series.delete(key);
    for (const { verb, what } of changes) {
      const reason = REASONS[verb];
      const message = `${PAST_TENSE[verb]} ${what}`;
      if (reason) this.#count(message, { type: 'Normal', reason, message }, now);
    }
    for (const [key, sameKey] of [...groupBy(problems, problemKey)].slice(0, MAX_WARNINGS_PER_PASS)) {
      const message = sameKey.map(problemText).join(' ');
      this.#count(key, { type: 'Warning', reason: toPascalCase(sameKey[0].code), message }, now);
    }
  }

  /** Counts one occurrence of the series that `key` identifies. The series takes the latest message. */
  #count(key: string, event: Pick<Series, 'type' | 'reason' | 'message'>, now: number): void {
    const series = this.#series.get(key) ?? { ...event, count: 0, firstSeen: now, lastSeen: now };
    series.message = event.message.slice(0, MAX_MESSAGE_LENGTH);
    series.count++;
    series.lastSeen = now;
    this.#series.set(key, series);
  }

  /** Returns the writes that are due, and counts them as attempted. */
  takeDueWrites(now: number): ((store: Store, secret: ObjectRef & { uid: unknown }) => Promise<void>)[] {
    const isDue = ({ count, attempt }: Series): boolean =>
      !attempt || (count > attempt.count && now - attempt.time >= REPEAT_INTERVAL);
    return [...this.#series.values()].filter(isDue).map((series) => {
      series.attempt = { count: series.count, time: now };
      return (store, secret) => writeEvent(store, secret, series);
    });
  }
}

async function writeEvent(store: Store, secret: ObjectRef & { uid: unknown }, series: Series): Promise<void> {
  const { type, reason, message, count, firstSeen, lastSeen, stored } = series;
  const repetition = { message, count, lastTimestamp: formatTime(lastSeen) };
  // "kubectl describe" finds Events by the UID, so a recreated Secret needs a new Event.
  if (stored && fieldAt(stored, 'involvedObject', 'uid') === secret.uid) {
    const update = store.update(stored, { ...stored, ...repetition }, { jsonPatch: true, optional: true });
    const updated = await catchFailure(update, 'conflict');
    series.stored = updated instanceof Failure ? undefined : updated;
    if (series.stored) return;
  }
  const event: KubeObject = {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { name: `webhook-certgen.${randomUUID()}`, namespace: secret.namespace },
    involvedObject: { apiVersion: 'v1', ...secret },
    source: { component: 'webhook-certgen' },
    reportingComponent: 'webhook-certgen',
    reportingInstance: hostname(),
    firstTimestamp: formatTime(firstSeen),
    type,
    reason,
    ...repetition,
  };
  series.stored = await store.create(event, { optional: true });
}

function toPascalCase(code: string): string {
  return code.replace(/(?:^|-)(\w)/g, (_match, letter: string) => letter.toUpperCase());
}
