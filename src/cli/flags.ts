// Every flag, once: how it is read and what help says of it.

import { DAY } from '../common/time.ts';
import { LOG_LEVELS } from '../output/log.ts';
import { KEY_ENCODINGS, KEY_TYPES } from '../pki/keys.ts';
import { LONGEST_NAME } from '../render/job.ts';
import { LONGEST_VALIDITY, SHORTEST_VALIDITY } from '../secret/plan.ts';
import { overrides } from './overrides.ts';
import { boolean, duration, last, list, oneOf, type Reader, text } from './readers.ts';
import * as value from './values.ts';

export interface Flag<T = unknown> {
  /** What help shows for the value. A boolean has none. */
  value?: string;
  short?: string;
  /** Without it, the flag is hidden. */
  help?: string;
  read: Reader<T>;
}

/** Longer would overflow a timer. */
const LONGEST_WAIT = 24 * DAY;
const names = list(value.objectName);

export const COMMON = {
  'secret-name': { value: 'NAME', read: last(value.objectName), help: 'The Secret.' },
  namespace: {
    short: 'n',
    value: 'NAME',
    read: last(value.dnsLabel(63)),
    help: "The Secret's namespace. Default: the context's or the pod's.",
  },
  'secret-type': {
    value: 'TYPE',
    read: last(value.secretType),
    help: 'Default: Opaque. kubernetes.io/tls also asks for the keys ca.crt, tls.crt and tls.key.',
  },
  'ca-name': {
    value: 'KEY',
    read: last(value.keyName),
    help: 'The key of the CA bundle. Default: as in the Secret, else ca.',
  },
  'cert-name': {
    value: 'KEY',
    read: last(value.keyName),
    help: 'The key of the certificate. Default: as in the Secret, else cert.',
  },
  'key-name': {
    value: 'KEY',
    read: last(value.keyName),
    help: 'The key of the private key. Default: as in the Secret, else key.',
  },
  kubeconfig: {
    value: 'FILE',
    read: last(text),
    help: "Default: KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount.",
  },
  context: { value: 'NAME', read: last(text), help: 'Default: the current context.' },
  server: {
    value: 'URL',
    read: last(value.server),
    help: 'Another address for the same API server. Credentials and CA stay.',
  },
  filename: {
    short: 'f',
    value: 'FILE',
    read: (typed: readonly string[]): string[] => [...new Set(typed.filter(Boolean))],
    help: 'Work on YAML or JSON manifests, not on a cluster. Repeatable; - is stdin.',
  },
  'dry-run': { read: boolean, help: 'Say what would change, and store nothing.' },
  timeout: {
    value: 'DURATION',
    read: last(duration(1, LONGEST_WAIT)),
    help: 'Deadline for the whole run. Default: 60s.',
  },
  'log-level': {
    value: 'LEVEL',
    read: last(oneOf(LOG_LEVELS)),
    help: 'error, warn, info, debug or trace. Default: info.',
  },
  'log-format': {
    value: 'FORMAT',
    read: last(oneOf(['text', 'json'])),
    help: 'text or json. Default: text on a terminal, else json.',
  },
} satisfies Record<string, Flag>;

export const COVERAGE = {
  host: {
    value: 'LIST',
    read: list(value.host),
    help: 'DNS names, wildcards and IP addresses that the certificate must cover.',
  },
  'renew-before': {
    value: 'DURATION',
    read: last(duration(0, LONGEST_VALIDITY)),
    help: 'How long before expiry a renewal is due. Default: a third of the lifetime.',
  },
} satisfies Record<string, Flag>;

export const ISSUING = {
  validity: {
    value: 'DURATION',
    read: last(duration(SHORTEST_VALIDITY, LONGEST_VALIDITY)),
    help: 'The lifetime, at least 10s. Default: that of the certificate replaced, else 100y.',
  },
  'key-type': {
    value: 'TYPE',
    read: last(oneOf(KEY_TYPES)),
    help: `${KEY_TYPES.join(', ')}. Default: that of the key replaced, else the first.`,
  },
  'key-encoding': {
    value: 'FORM',
    read: last(oneOf(KEY_ENCODINGS)),
    help: 'pkcs1 (SEC 1 for ECDSA) or pkcs8. Default: that of the key replaced, else pkcs8.',
  },
  'client-auth': { read: boolean, help: 'Make the certificate good for clients too. Default: as the one replaced.' },
  label: { value: 'KEY=VALUE', read: value.metadata('label'), help: 'A label for the Secret. Repeatable.' },
  annotation: {
    value: 'KEY=VALUE',
    read: value.metadata('annotation'),
    help: 'An annotation for the Secret. Repeatable.',
  },
  owner: {
    value: 'KIND/NAME',
    read: last(value.owner),
    help: 'Have the Secret deleted with this serviceaccount, deployment, statefulset or daemonset.',
  },
  renew: { read: boolean, help: 'Renew now, with a fresh key. With --host, for just those hosts.' },
  adopt: { read: boolean, help: 'Take over a Secret that another tool or a person made.' },
  'cert-dir': {
    value: 'DIR',
    read: last(text),
    help: 'Also write the live CA bundle, certificate and key to this folder.',
  },
} satisfies Record<string, Flag>;

export const LIVE = {
  live: {
    read: boolean,
    help: "With -f: keep the cluster's Secrets, and the CAs that its targets trust. Only reads there.",
  },
} satisfies Record<string, Flag>;

export const IMMEDIATE = {
  immediate: { read: boolean, help: 'Make a renewed certificate live at once. Calls fail until its CA is trusted.' },
} satisfies Record<string, Flag>;

export const TARGETS = {
  'webhook-name': { value: 'LIST', read: names, help: 'Each names a Validating and a MutatingWebhookConfiguration.' },
  'patch-validating': { read: boolean, help: 'Whether --webhook-name means the validating one. Default: true.' },
  'patch-mutating': { read: boolean, help: 'Whether --webhook-name means the mutating one. Default: true.' },
  'validating-name': { value: 'LIST', read: names, help: 'ValidatingWebhookConfigurations.' },
  'mutating-name': { value: 'LIST', read: names, help: 'MutatingWebhookConfigurations.' },
  'apiservice-name': { value: 'LIST', read: names, help: 'APIServices. Patching also clears insecureSkipTLSVerify.' },
  crds: {
    value: 'LIST',
    read: value.crds,
    help: 'CRDs with a conversion webhook. Or JSON, {"name", "conversion"}, which first sets spec.conversion.',
  },
  'crd-api-groups': { value: 'LIST', read: names, help: 'Every CRD of these API groups.' },
  service: {
    value: 'LIST',
    read: list(value.serviceName),
    help: 'Only the entries that call these Services in --namespace. Alone, it searches all targets.',
  },
  'admission-registration-version': { value: 'VERSION', read: last(oneOf(['v1'])) },
} satisfies Record<string, Flag>;

export const PUBLISHING = {
  'patch-failure-policy': {
    value: 'POLICY',
    read: last(oneOf(['Ignore', 'Fail'])),
    help: 'Ignore or Fail, for every webhook. Default: unchanged.',
  },
  'patch-mode': {
    value: 'MODE',
    read: last(oneOf(['update', 'patch'])),
    help: 'The verb that writes targets: update or patch. Default: update.',
  },
  promote: {
    read: boolean,
    help: "Make a staged certificate live. Name all of the Secret's targets. Default: false in patch, true in ensure.",
  },
  settle: {
    value: 'DURATION',
    read: last(duration(0, LONGEST_WAIT)),
    help: "Pause for the cluster's caches, before a promotion and after a rollout. Default: 2s.",
  },
  'drop-previous': {
    read: boolean,
    help: 'Stop trusting earlier CAs, and any that the Secret does not hold. Only once every server has reloaded.',
  },
  'drop-previous-after': {
    value: 'DURATION',
    read: last(duration(0, LONGEST_VALIDITY)),
    help: "Stop trusting the Secret's earlier CAs once the certificate has been live this long.",
  },
  restart: {
    value: 'LIST',
    read: value.workloads,
    help: 'Roll these once for each certificate: deployment/NAME, statefulset/NAME or daemonset/NAME.',
  },
} satisfies Record<string, Flag>;

export const REPORTING = {
  all: { short: 'A', read: boolean, help: 'Check every webhook, APIService and conversion of the cluster.' },
  'expires-within': {
    value: 'DURATION',
    read: last(duration(0, LONGEST_VALIDITY)),
    help: 'An end this near is an error. Default with --all: the last tenth of the lifetime.',
  },
  probe: {
    value: 'ADDRESS',
    read: last(value.probe),
    help: 'Ask the running server which certificate it serves: HOST:PORT, or auto for every ready endpoint.',
  },
  output: {
    short: 'o',
    value: 'FORMAT',
    read: last(oneOf(['text', 'json', 'prometheus'])),
    help: 'text, json or prometheus. Default: text.',
  },
} satisfies Record<string, Flag>;

export const RENDERING = {
  image: { value: 'IMAGE', read: last(value.image), help: 'The image of webhook-certgen, by tag or digest. Required.' },
  'image-pull-secret': { value: 'LIST', read: names, help: 'Secrets for pulling it.' },
  name: {
    value: 'NAME',
    read: last(value.dnsLabel(LONGEST_NAME)),
    help: "Of the RBAC, and the start of the Job's. Default: from --secret-name.",
  },
  schedule: { value: 'CRON', read: last(value.schedule), help: 'Also print a CronJob that renews.' },
  hook: {
    value: 'TOOL',
    read: last(oneOf(['helm', 'argocd'])),
    help: 'helm or argocd: print hooks that create before a release and patch after it. Needs --host.',
  },
  'control-plane': { read: boolean, help: 'Run on control-plane nodes, on the host network.' },
  'api-server': {
    value: 'HOST:PORT',
    read: last(value.hostPort),
    help: "The API endpoint that the pod uses; host-ip:6443 is the node's own. Default: the cluster's.",
  },
  overrides: {
    value: 'JSON',
    read: last(overrides),
    help: 'A merge patch for each Job, such as {"spec": ...}. Its first container merges into ours; null removes.',
  },
} satisfies Record<string, Flag>;

export const FLAGS = {
  ...COMMON,
  ...COVERAGE,
  ...ISSUING,
  ...IMMEDIATE,
  ...LIVE,
  ...TARGETS,
  ...PUBLISHING,
  ...REPORTING,
  ...RENDERING,
};
export type FlagName = keyof typeof FLAGS;
/** Every occurrence of each flag, as typed. */
export type Typed = Partial<Record<FlagName, string[]>>;
export type Flags = { [Name in FlagName]: ReturnType<(typeof FLAGS)[Name]['read']> };

export function namesOf(...groups: Partial<typeof FLAGS>[]): FlagName[] {
  return groups.flatMap((group) => Object.keys(group) as FlagName[]);
}

export function readFlags(typed: Typed): Flags {
  return Object.fromEntries(namesOf(FLAGS).map((name) => [name, FLAGS[name].read(typed[name] ?? [], name)])) as Flags;
}

/** Those of the flags that were given, as arguments for another run. */
export function asArguments(typed: Typed, wanted: FlagName[]): string[] {
  return wanted.flatMap((name) =>
    typed[name]?.some(Boolean)
      ? typed[name].map((given) => `--${name}${given === 'true' && !('value' in FLAGS[name]) ? '' : `=${given}`}`)
      : [],
  );
}
