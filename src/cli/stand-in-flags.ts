// A Certificate as the flags that say the same. From there on it takes the way of any other run.
import { CORRECT_IT, type Refusal } from '../certmanager/refusal.ts';
import type { StandIn } from '../certmanager/stand-ins.ts';
import { isFailure } from '../common/failure.ts';
import { groupBy } from '../common/group.ts';
import type { JsonObject } from '../common/json.ts';
import { formatDuration, MINUTE } from '../common/time.ts';
import { TARGET_FLAGS } from '../output/remedies.ts';
import { TLS_TYPE } from '../secret/layout.ts';
import { CLIENT_AUTH_DELAY, DEFAULT_VALIDITY } from '../secret/plan.ts';
import type { CommandName } from './commands.ts';
import { type Flags, readFlags, type Typed } from './flags.ts';
import { checkRenewalWindow } from './usage.ts';

/** It lets the injector read the Secret, and there is no injector. */
const ALLOW_INJECTION = /\/allow-direct-injection$/;

export interface SecretRun {
  standIn: StandIn;
  typed: Typed;
  flags: Flags;
}

/** Whether anything will run again to renew it. */
export function honoursLifetime({ schedule, validity }: Flags): boolean {
  return schedule !== undefined && validity === undefined;
}

/** What the user typed beats the Certificate. */
export function flagsFor(command: CommandName, standIn: StandIn, given: Typed, flags: Flags): SecretRun | Refusal {
  const { certificate, callers, sharesTarget } = standIn;
  const typed: Typed = {
    ...(command !== 'status' && { ...issuingFlags(standIn), ...lifetimeFlags(command, standIn, flags) }),
    ...Object.fromEntries(Object.entries(given).filter(([, values]) => values.at(-1))),
    namespace: [certificate.ref.namespace],
    'secret-name': [certificate.secretName],
    'secret-type': [TLS_TYPE],
    host: listOf(certificate.hosts),
    service: sharesTarget ? listOf(callers.map(({ entry }) => entry.service?.name ?? '')) : [],
    // With no target there is no trust to widen first.
    immediate: callers.length === 0 ? ['true'] : [],
  };
  for (const [kind, same] of groupBy(callers, ({ ref }) => ref.kind))
    typed[TARGET_FLAGS[kind]] = listOf(same.map(({ ref }) => ref.name));
  try {
    const own = readFlags(typed);
    checkRenewalWindow(own);
    return { standIn, typed, flags: own };
  } catch (error) {
    if (!isFailure(error, 'usage')) throw error;
    return {
      object: certificate.name,
      reason: `in the flags that it comes to, ${error.problem.replace(/\.$/, '')}`,
      remedy: CORRECT_IT,
    };
  }
}

function listOf(values: string[]): string[] {
  return [[...new Set(values)].join(',')];
}

function issuingFlags({ certificate }: StandIn): Typed {
  const pairs = (map: JsonObject): string[] =>
    Object.entries(map).flatMap(([key, value]) => (ALLOW_INJECTION.test(key) ? [] : `${key}=${value}`));
  return {
    'key-type': [certificate.keyType],
    'key-encoding': [certificate.keyEncoding],
    'client-auth': certificate.clientAuth ? ['true'] : [],
    label: pairs(certificate.labels),
    annotation: pairs(certificate.annotations),
  };
}

function lifetimeFlags(command: CommandName, { certificate }: StandIn, flags: Flags): Typed {
  const { duration, renewBefore, clientAuth } = certificate;
  if (honoursLifetime(flags))
    return {
      validity: [formatDuration(duration)],
      'renew-before': renewBefore === undefined ? [] : [formatDuration(renewBefore)],
    };

  // No later run would promote what this Job stages, so it waits for the pods itself.
  const waits = command === 'manifests' && !flags.schedule && clientAuth;
  const pause: Typed = waits ? { settle: [formatDuration(CLIENT_AUTH_DELAY + MINUTE / 6)], timeout: ['8m'] } : {};
  if (flags.validity) return pause;
  // The window that 100 years have anyway. Spelled out, it also makes an adopted 90-day certificate due.
  return { ...pause, validity: [formatDuration(DEFAULT_VALIDITY)], 'renew-before': ['33y'] };
}
