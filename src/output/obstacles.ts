// For each thing that stops a step: what happened, then what to do next.
import { formatDuration } from '../common/time.ts';
import { counted, quoted } from '../common/words.ts';
import { uncalled } from '../inspect/findings.ts';
import { TARGET_KINDS } from '../kube/kinds.ts';
import { absenceOf, nameOf } from '../kube/objects.ts';
import type { Defect, Obstacle } from '../rotation/outcomes.ts';
import { keysOf, STAGED } from '../secret/layout.ts';
import { filledKeys } from '../secret/state.ts';
import { namesNoTarget } from '../targets/selection.ts';
import { notOurs, notRolledOutOn, orDelete } from './phrases.ts';
import { CHECK_SERVICE, commandLine, findTarget, type Invocation, TARGET_FLAGS } from './remedies.ts';

type Explanation = [problem: string, remedy: string];

const NAME_TARGETS = 'Name the targets with --validating-name, --mutating-name, --apiservice-name or --crds';

export function explain(obstacle: Obstacle, invocation: Invocation): Explanation {
  const { offline } = invocation;
  switch (obstacle.type) {
    case 'secret-missing':
      return [
        absenceOf(obstacle.ref, offline),
        'Run "create" first, or use "ensure", and check --namespace and --secret-name.',
      ];
    case 'target-missing':
      return [absenceOf(obstacle.ref, offline), findTarget(obstacle.ref, offline)];
    case 'workload-missing':
      return [absenceOf(obstacle.ref, offline), 'Check --restart and --namespace.'];
    case 'uncalled':
      return [uncalled(obstacle.services), CHECK_SERVICE];
    case 'rolling-out':
      return [
        notRolledOutOn(obstacle.workloads),
        'No CA that its pods may need is dropped. See "kubectl rollout status", and run this again or raise --timeout.',
      ];
    case 'key-not-replaced':
      return [
        `The certificate in ${obstacle.state.name} was not replaced, so its key is still trusted.`,
        'Mend what the warning above names, and run this again.',
      ];
    case 'key-clash':
      return keyClash(obstacle.key);
    case 'renew-before-too-long':
      return renewBeforeTooLong(obstacle.renewBefore, obstacle.lifetime);
    case 'no-host':
      return [`There is no host to make a certificate for, in the flags or in ${obstacle.state.name}.`, 'Give --host.'];
    case 'no-ca':
      return [
        `${obstacle.state.name} has no CA: ${obstacle.reason.text}.`,
        obstacle.state.origin === 'foreign' ? 'Give the key that holds it with --ca-name.' : 'Run "create" to mend it.',
      ];
    case 'foreign-without-ca': {
      const { state, reason } = obstacle;
      const filled = [...filledKeys(state.values, state.layout), ...keysOf(state.taken)];
      const loss = state.origin === 'foreign' && filled.length > 0 ? ` That overwrites ${quoted(filled)}.` : '';
      return [
        `${state.name} has no CA: ${reason.text}.`,
        `If it is under another key, give --ca-name. ${notOurs(state)}${loss}`,
      ];
    }
    case 'keys-taken':
      return [
        `${obstacle.state.name} holds something else under ${quoted(keysOf(obstacle.state.taken))}, which would be lost.`,
        'Check --ca-name, --cert-name and --key-name, or overwrite it with --adopt.',
      ];
    case 'ca-holds-key':
      return [
        `The key "${obstacle.state.bundle.keyName}" of ${obstacle.state.name} holds a private key, which a caBundle would show to all who can read the target.`,
        'Keep only certificates there.',
      ];
    case 'beyond-repair': {
      const { state, defect, refusal } = obstacle;
      return [
        `${state.name} ${defectText(defect)}, and it cannot be mended. ${refusal.problem}`,
        orDelete(state, refusal.remedy),
      ];
    }
    case 'repair-blocked':
      return [`${obstacle.state.name} cannot be mended. ${obstacle.cause.problem}`, unblock(invocation)];
    case 'immutable':
      return ['It is immutable.', ''];
    case 'finalizers':
      return [`Its finalizers (${obstacle.finalizers.join(', ')}) would hold up the deletion.`, ''];
    case 'not-recreated':
      return [
        `${obstacle.denial.problem} Nor can it be recreated. ${obstacle.refusal.problem}`,
        obstacle.denial.remedy,
      ];
    case 'may-be-gone':
      return [
        `${obstacle.state.name} may be gone: it was being deleted and created again, to change its type. ${obstacle.cause.problem}`,
        'Run "create" and "patch" again, then restart the pods that mount it.',
      ];
    case 'lost-to-rival':
      return [
        `${obstacle.state.name} was deleted to change its type, and something else created it before this run could. What it held is lost: ${quoted([...obstacle.state.values.keys()])}.`,
        'Run "create" and "patch" again, restart the pods that mount it, and put back any keys of your own.',
      ];
    case 'left-out':
      return leftOut(obstacle, invocation);
    case 'no-entries':
      return [
        `The certificate in ${obstacle.state.name} stays staged: none of the selected targets makes calls, so nothing is known to trust it.`,
        "Check the target flags, and run this again with all of the Secret's targets.",
      ];
    case 'changed-while-settling':
      return [
        `${obstacle.ref ? nameOf(obstacle.ref) : 'The targets'} changed during --settle.`,
        'If this goes on, find what keeps writing there: a chart or a GitOps tool must leave the caBundle out.',
      ];
    case 'settle-cut-short':
      return [
        `${obstacle.cause.problem} The certificate in ${obstacle.state.name} is published, but still staged.`,
        'Run this again with a --timeout well above --settle.',
      ];
    case 'staged-for-other-hosts':
      return ['The certificate just promoted was staged for other hosts.', 'Run this again.'];
    case 'wrong-ca':
      return [
        `${nameOf(obstacle.target.ref)} trusts the certificate in ${obstacle.state.name}, but the CA in "${obstacle.state.bundle.keyName}" does not. That is the wrong CA, so nothing is patched.`,
        'Put the right CA into the Secret, or name its key with --ca-name.',
      ];
    case 'bundle-altered':
      return [
        `${nameOf(obstacle.target.ref)} was stored with another caBundle, or another record of it, than the one sent.`,
        'Find the admission policy that changes it.',
      ];
    case 'steps-failed':
      return [
        `${obstacle.count} steps failed, as reported above.`,
        'Mend the cause and run this again; what is done stays done.',
      ];
    case 'no-certificates':
      return [
        '--secret-name is required, since the manifests have no Certificate of cert-manager to take a Secret from.',
        'Give it, or check that the chart was rendered for cert-manager.',
      ];
    case 'needs-cert-manager':
      return [`${counted(obstacle.count, 'object')} cannot be honoured, as reported above, so nothing is printed.`, ''];
    case 'several-services':
      return [`The manifests call more than one Service: ${obstacle.hosts.join(', ')}.`, `${NAME_TARGETS}.`];
    case 'no-callers':
      return [
        `Nothing in the manifests calls a Service in the namespace ${obstacle.namespace}; they call ${obstacle.hosts.join(', ') || 'none at all'}.`,
        `${NAME_TARGETS}, or check --namespace.`,
      ];
    case 'no-files':
      return [
        `Nothing is written to ${obstacle.directory}, because ${obstacle.reason.text}.`,
        `Mend ${obstacle.state.name} first.`,
      ];
  }
}

export function keyClash(key: string): Explanation {
  return [
    `The key "${key}" of the Secret would have to hold two different things.`,
    `Give --ca-name, --cert-name and --key-name each a name of its own, other than ${STAGED.cert} and ${STAGED.key}.`,
  ];
}

export function renewBeforeTooLong(renewBefore: number, lifetime: number): Explanation {
  return [
    `--renew-before (${formatDuration(renewBefore)}) must be shorter than the certificate's lifetime (${formatDuration(lifetime)}).`,
    'Shorten it, or renew with a longer --validity.',
  ];
}

function unblock(invocation: Invocation): string {
  const named = invocation.targetFlags.length > 0 ? [] : ['--validating-name=NAME'];
  const open = commandLine(invocation, 'patch', ...named, '--patch-failure-policy=Ignore');
  const mend = commandLine(invocation, 'ensure', ...named, '--patch-failure-policy=Fail');
  return `If that webhook uses this Secret, it blocks its own repair. Let requests pass it for a moment with "${open}", then run "${mend}" and have its server reload.`;
}

function leftOut(
  { state, callers, selection }: Obstacle & { type: 'left-out' },
  { standsIn }: Invocation,
): Explanation {
  const refs = [...new Map(callers.map(({ ref }) => [nameOf(ref), ref])).values()];
  const flag = (name: string, values: string[]): string[] =>
    values.length > 0 ? [`--${name}=${[...new Set(values)].join(',')}`] : [];
  const namespace = selection.services[0]?.namespace;
  const services = callers.flatMap(({ entry: { service } }) =>
    service && service.namespace === namespace ? service.name : [],
  );
  const names = TARGET_KINDS.flatMap((kind) =>
    flag(
      TARGET_FLAGS[kind],
      refs.filter((ref) => ref.kind === kind).map(({ name }) => name),
    ),
  );
  let again = `Run this again with ${[...names, ...flag('service', services)].join(' ')} added.`;
  if (standsIn) again = "Pass those too, with the injector's annotation.";
  else if (namespace && services.length < callers.length)
    again = "Run this again without --service, naming all of the Secret's targets.";
  else if (namesNoTarget(selection)) again = `Run this again with ${flag('service', services).join(' ')} added.`;

  const [{ kind, name } = { kind: '', name: '' }] = refs;
  const loss = kind === 'CustomResourceDefinition' ? ', which also deletes its objects' : '';
  return [
    `The certificate in ${state.name} stays staged, since it would break the calls of what is not selected: ${refs.map(nameOf).join(', ')}.`,
    `${again} Delete one that is abandoned, as in "kubectl delete ${kind.toLowerCase()} ${name}"${loss}.`,
  ];
}

function defectText(defect: Defect): string {
  if ('unusable' in defect) return `is not usable, because ${defect.unusable.text}`;
  return `lacks ${quoted(defect.missingKeys)}, which the flags ask for and pods may mount`;
}
