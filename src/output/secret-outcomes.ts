// What is said of each thing that a run does, or does not do, to a Secret.
import { formatTime } from '../common/time.ts';
import { counted, quoted } from '../common/words.ts';
import { notStarted } from '../inspect/findings.ts';
import { nameOf } from '../kube/objects.ts';
import type { Hold, SecretOutcome, Shortfall, WhyNotOwned } from '../rotation/outcomes.ts';
import { keysOf } from '../secret/layout.ts';
import type { Plan } from '../secret/plan.ts';
import { outdatedKeys, type Pair, type SecretState } from '../secret/state.ts';
import type { Details, OutcomeLog } from './log.ts';
import { notOurs, notRolledOutOn, orDelete } from './phrases.ts';
import { commandLine, type Invocation } from './remedies.ts';

const NEW_CA_EACH_TIME =
  'The manifests held no certificate, so this run made a new CA, as every such run will. That suits a first install. For an upgrade, add --live.';
const PROMOTE = '"patch --promote" with all of the Secret\'s targets';

export function logSecretOutcome(log: OutcomeLog, outcome: SecretOutcome, invocation: Invocation): void {
  const forgetful = invocation.offline && !invocation.live;
  const { state } = outcome;
  const { name } = state;
  switch (outcome.type) {
    case 'created':
      log.changed(name, 'create', `${name} with a new CA and certificate.`, describe(state));
      if (forgetful) log.warn(NEW_CA_EACH_TIME);
      break;
    case 'kept':
      if (state.staged) log.unchanged(name, `${name} already has a staged certificate.`, describe(state, state.staged));
      else log.unchanged(name, `${name} is already right.`, describe(state));
      break;
    case 'written':
      logWritten(log, outcome.before, outcome.plan, state);
      if (forgetful && outcome.before.origin === 'placeholder') log.warn(NEW_CA_EACH_TIME);
      break;
    case 'not-written': {
      const { problem, remedy } = outcome.refusal;
      const wayOut = outcome.plan.step === 'keep' ? remedy : orDelete(state, remedy);
      log.warn(`${name} ${needOf(outcome.plan)}, but it stays as it is. ${problem} ${wayOut}`.trim());
      break;
    }
    case 'recreated':
      log.changed(name, 'recreate', `${name} with the type ${state.type}, and lost no key.`);
      break;
    case 'owned':
      log.changed(name, 'update', `${name}: it now goes when ${nameOf(outcome.owner)} does.`);
      break;
    case 'not-owned':
      log.warn(`${nameOf(outcome.owner)} is not made the owner of ${name}. ${whyNotOwned(state, outcome.cause)}`);
      break;
    case 'type-stays':
      log.warn(
        `${name} has the type ${state.type}, not ${outcome.wanted}, and Kubernetes cannot update a type. Pods can mount it as it is. To change the type, delete the Secret and run this again.`,
      );
      break;
    case 'left-to-owner':
      logLeftToOwner(log, state, outcome.shortfall);
      break;
    case 'clock-skew':
      log.warn(notStarted(outcome.start));
      break;
    case 'unusable':
      log.warn(`${name} is not usable, because ${outcome.reason.text}, so calls will fail. "status" names the remedy.`);
      break;
    case 'promoted': {
      const what = `the staged certificate in ${name}. The one before it stays trusted while servers reload.`;
      log.changed(name, 'promote', what, describe(state));
      break;
    }
    case 'stays-staged':
      log.warn(`${name} has a staged certificate that is not live yet. ${whyHeld(outcome.hold)}`);
      break;
    case 'dropped':
      log.changed(`earlier CAs of ${name}`, 'drop', `${counted(outcome.count, 'earlier CA')} from ${name}.`);
      break;
    case 'nothing-to-drop':
      log.unchanged(`earlier CAs of ${name}`, `${name} has no earlier CA that can be dropped.`);
      break;
    case 'not-dropped':
      log.warn(
        `Nothing is dropped: no server can have the certificate in ${name} yet, for it was missing or not usable when this run began. Check --secret-name and --namespace, or restart the servers and run this again.`,
      );
      break;
    case 'timed':
      log.changed(name, 'update', `${name}: --drop-previous-after counts from now, same certificate.`);
      break;
    case 'not-timed':
      log.warn(`--drop-previous-after cannot write to ${name}. ${outcome.refusal?.message ?? notOurs(state)}`);
      break;
    case 'drop-not-due':
      log.unchanged(
        `earlier CAs of ${name}`,
        `The earlier CAs of ${name} stay trusted until ${formatTime(outcome.due)}.`,
      );
      break;
    case 'drop-put-off':
      log.warn(`${notRolledOutOn(outcome.workloads)} So the earlier CAs of ${name} are left for a later run to drop.`);
      break;
    case 'others-kept':
      log.warn(othersKept(outcome, invocation));
      break;
    case 'labelled':
      log.changed(name, 'update', `${name}: its labels and annotations, same certificate.`);
      break;
    case 'needs-patch':
      if (!invocation.standsIn) log.info('Next: run "patch", so that the API server trusts the new certificate.');
      break;
    case 'needs-promotion':
      log.info(`Next: run ${PROMOTE}, to make the staged certificate live.`);
      break;
    default:
      outcome satisfies never;
  }
}

function describe(state: SecretState, { chain: [leaf] }: Pair = state.live): Details {
  return {
    hosts: leaf && [...leaf.hosts],
    keyType: leaf?.keyType,
    expires: leaf && formatTime(leaf.notAfter),
    keys: keysOf(state.layout),
  };
}

function othersKept(outcome: SecretOutcome & { type: 'others-kept' }, invocation: Invocation): string {
  const { state, count, entries, droppable } = outcome;
  const them = count === 1 ? 'it' : 'them';
  const kept = `Kept ${counted(count, 'CA')} that ${state.name} does not hold, in ${counted(entries, 'entry', 'entries')}: a running server may need ${them}.`;
  if (!droppable) return `${kept} This certificate is for other hosts, so check --secret-name and --namespace.`;
  return `${kept} If this is the right Secret and every server has loaded it, drop ${them} with: ${commandLine(invocation, 'patch', '--drop-previous')}`;
}

function logWritten(log: OutcomeLog, before: SecretState, plan: Plan, after: SecretState): void {
  const { name } = after;
  if (plan.step === 'stage') {
    const what = `a new certificate in ${name}, because ${plan.reason.text}.`;
    log.changed(name, 'stage', what, { ...describe(after, after.staged), reason: plan.reason.code });
  } else if (plan.step === 'replace' && before.origin === 'placeholder') {
    log.changed(name, 'update', `the placeholder ${name} with a new CA and certificate.`, describe(after));
  } else if (plan.step === 'replace') {
    const what = `the certificate in ${name}, because ${plan.reason.text}.`;
    log.changed(name, 'replace', what, { ...describe(after), reason: plan.reason.code });
  } else if (plan.step === 'discard') {
    const what = `the staged certificate in ${name}, because ${plan.reason.text}.`;
    log.changed(name, 'discard', what, { reason: plan.reason.code });
  } else if (plan.step === 'promote') {
    log.changed(name, 'promote', `the staged certificate in ${name}, as --immediate asks.`, describe(after));
  } else {
    const copies = outdatedKeys(before, before.layout);
    const added = copies.length > 0 ? `a copy under ${quoted(copies)}` : 'its labels and annotations';
    const what = before.origin === 'foreign' ? 'adopted' : added;
    log.changed(name, 'update', `${name}: ${what}, same certificate.`, describe(after));
  }
}

function needOf(plan: Plan): string {
  if (plan.step === 'stage' || plan.step === 'replace') return `is due for renewal, because ${plan.reason.text}`;
  if (plan.step === 'keep') return 'is to get the labels, annotations or key names that the flags ask for';
  return `has a staged certificate to ${plan.step}`;
}

function logLeftToOwner(log: OutcomeLog, state: SecretState, shortfall: Shortfall): void {
  const { name } = state;
  const { unusable, due, missingKeys, lacksMetadata } = shortfall;
  const faults = [
    unusable && `is not usable, because ${unusable.text}`,
    due && `is due for renewal, because ${due.text}`,
    missingKeys.length > 0 && `lacks ${quoted(missingKeys)}, which the flags ask for`,
    lacksMetadata && 'lacks labels or annotations that the flags ask for',
  ].filter(Boolean);
  if (faults.length > 0) log.warn(`${name} ${faults.join(', and ')}. ${notOurs(state)}`);
  else log.unchanged(name, `${name} is already right. It is not ours, so its maker renews it.`, describe(state));
}

function whyNotOwned(state: SecretState, cause: WhyNotOwned): string {
  switch (cause.why) {
    case 'missing':
      return 'It does not exist. Check --owner and --namespace, or run this again once it does.';
    case 'being-deleted':
      return 'It is being deleted, and would take the Secret with it.';
    case 'hook':
      return `It is a hook (${cause.annotation}), so each release would delete it and the Secret. Give --owner an object that stays.`;
    case 'foreign':
      return notOurs(state);
    case 'refused':
      return cause.refusal.message;
  }
}

function whyHeld(hold: Hold): string {
  const unfit = (why: string): string =>
    `It is not promoted, because ${why}. Run "create" or "ensure" to stage another.`;
  switch (hold.why) {
    case 'not-asked':
      return `Run ${PROMOTE}.`;
    case 'not-applied':
      return 'The targets have to trust it first: apply this output, then run again without --renew, on it or with --live.';
    case 'unusable':
      return unfit(hold.reason.text);
    case 'hosts-lost':
      return unfit(`it lacks ${hold.hosts.join(', ')}, which a target calls`);
    case 'too-soon':
      return `It is for clients too, so every pod must have its CA first. Run this again after ${formatTime(hold.until)}.`;
    case 'refused':
      return hold.refusal.message;
  }
}
