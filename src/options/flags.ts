// The table of flags, with the codec and the help text of each. The key `secretName` is the flag --secret-name.

import { LOG_LEVELS } from '../common/log.ts';
import { DAY, SECOND } from '../common/time.ts';
import { KEY_ENCODINGS, KEY_TYPES } from '../pki/keys.ts';
import { MAX_VALIDITY, MIN_VALIDITY } from '../secret/plan.ts';
import { BOOLEAN, choice, duration, type FlagCodec, list, single } from './codecs.ts';
import { parseOverrides } from './overrides.ts';
import * as parsers from './value-parsers.ts';

export interface Flag extends FlagCodec<unknown> {
  short?: string;
  /** A flag without help text is hidden from the help. */
  help?: string;
}
type FlagGroup = Record<string, Flag>;

/** Node's timers overflow at 2^31 milliseconds, which is just under 25 days. */
const MAX_WAIT = 24 * DAY;
/** Kubernetes limits a CronJob's name to this length. It also leaves room for the suffix of a Job's name. */
export const MAX_JOB_NAME_LENGTH = 52;
const SECRET_KEY_NAMES = single('KEY', parsers.keyNames);

export const SECRET_FLAGS = {
  namespace: {
    ...single('NAME', parsers.namespace),
    short: 'n',
    help: 'The namespace of the Secret. Default: the namespace of the kubeconfig context, or of the pod.',
  },
  secretName: { ...single('NAME', parsers.objectName), help: 'The name of the Secret that contains the certificate.' },
  secretType: {
    ...single('TYPE', parsers.secretType),
    help: 'The type of the Secret. With kubernetes.io/tls, the keys are ca.crt, tls.crt and tls.key. Default: Opaque.',
  },
  caName: { ...SECRET_KEY_NAMES, help: 'The Secret key for the CA bundle. Default: the existing key, or ca.' },
  certName: { ...SECRET_KEY_NAMES, help: 'The Secret key for the certificate. Default: the existing key, or cert.' },
  keyName: { ...SECRET_KEY_NAMES, help: 'The Secret key for the private key. Default: the existing key, or key.' },
} satisfies FlagGroup;

export const ACCESS_FLAGS = {
  kubeconfig: {
    ...single('FILE', String),
    help: "The kubeconfig file to use. Default: KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount.",
  },
  context: { ...single('NAME', String), help: 'The kubeconfig context to use. Default: the current context.' },
  server: {
    ...single('URL', parsers.server),
    help: 'Override the address of the API server. The configured credentials and CA are still used.',
  },
  filename: {
    ...parsers.files,
    short: 'f',
    help: 'Work on this file of YAML or JSON manifests instead of a cluster. Use - for stdin. Can be repeated.',
  },
} satisfies FlagGroup;

const RUN_FLAGS = {
  dryRun: { ...BOOLEAN, help: 'Log what would change, without writing anything.' },
  timeout: {
    ...duration(1, MAX_WAIT),
    help: 'The time limit for the whole run, or for each pass of --interval. Default: 60s, or 5m with --drop-previous.',
  },
  logLevel: { ...choice('LEVEL', LOG_LEVELS), help: 'One of error, warn, info, debug or trace. Default: info.' },
  logFormat: {
    ...choice('FORMAT', ['text', 'json']),
    help: 'Either text or json. Default: text on a terminal, and json otherwise.',
  },
} satisfies FlagGroup;

export const HOST_AND_WINDOW_FLAGS = {
  host: { ...list(parsers.host), help: 'The DNS names, wildcards and IP addresses that the certificate must cover.' },
  renewBefore: {
    ...duration(0, MAX_VALIDITY),
    help: 'Renew the certificate this long before it expires. Minimum: 5m, unless the lifetime is under an hour. Default: a third of its lifetime.',
  },
} satisfies FlagGroup;

const ISSUING_FLAGS = {
  validity: {
    ...duration(MIN_VALIDITY, MAX_VALIDITY),
    help: 'The lifetime of a new certificate, at least 10s. Default: the same as the live certificate, or 100y.',
  },
  caSecret: {
    ...single('[NAMESPACE/]NAME', parsers.caSecret),
    help: 'Sign certificates with your own CA, which this Secret holds as tls.crt, tls.key and optionally ca.crt. Use none to go back to self-signed certificates. Default: a new self-signed CA for each certificate.',
  },
  keyType: {
    ...choice('TYPE', KEY_TYPES),
    help: `One of ${KEY_TYPES.join(', ')}. Default: the same as the current key, or ${KEY_TYPES[0]}.`,
  },
  keyEncoding: {
    ...choice('FORM', KEY_ENCODINGS),
    help: 'Either pkcs8 or pkcs1. For an ECDSA key, pkcs1 means SEC 1. Default: the same as the current key, or pkcs8.',
  },
  clientAuth: {
    ...BOOLEAN,
    help: 'Also allow the certificate to be used for TLS client authentication. Default: the same as the live certificate, or false.',
  },
  label: { ...parsers.metadata('label'), help: 'Set a label on the Secret. Can be repeated.' },
  annotation: { ...parsers.metadata('annotation'), help: 'Set an annotation on the Secret. Can be repeated.' },
  owner: {
    ...parsers.owner,
    help: "Set the Secret's owner reference, so that the Secret is deleted with this serviceaccount, deployment, statefulset or daemonset.",
  },
  renew: {
    ...BOOLEAN,
    help: 'Renew the certificate now, with a new key. With --host, the new certificate covers only those hosts.',
  },
  adopt: {
    ...BOOLEAN,
    help: 'Take over a Secret that was created by another tool or by hand. If cert-manager created it, the run waits until its Certificate is deleted.',
  },
  certDir: {
    ...single('DIR', String),
    help: 'Also write the CA bundle, the live certificate and its key to this directory.',
  },
} satisfies FlagGroup;

const IMMEDIATE_FLAG = {
  immediate: {
    ...BOOLEAN,
    help: 'Replace the live certificate without staging the new one. Webhook calls fail until the targets trust the new CA.',
  },
} satisfies FlagGroup;

const LOOP_FLAGS = {
  interval: {
    ...duration(SECOND, MAX_WAIT),
    help: 'Keep running, and repeat the command at least this often. Minimum: 1s. "ensure" also reacts to changes at once. With "manifests", print a Deployment instead of a Job.',
  },
  listen: {
    ...parsers.listenAddress,
    help: 'With --interval, serve /healthz, /readyz and /metrics at this address. Default: no port is opened, but "manifests" chooses one.',
  },
} satisfies FlagGroup;

const LIVE_FLAG = {
  live: {
    ...BOOLEAN,
    help: 'With -f, read the existing Secrets and caBundles from the cluster, and keep their CAs. Nothing is written to the cluster. Use --live=false to generate a new CA although a cluster is configured.',
  },
} satisfies FlagGroup;

export const TARGET_FLAGS = {
  webhookName: {
    ...parsers.targets,
    help: 'Select both the ValidatingWebhookConfiguration and the MutatingWebhookConfiguration with each of these names.',
  },
  patchValidating: {
    ...BOOLEAN,
    help: 'Whether --webhook-name selects the ValidatingWebhookConfiguration. Default: true.',
  },
  patchMutating: {
    ...BOOLEAN,
    help: 'Whether --webhook-name selects the MutatingWebhookConfiguration. Default: true.',
  },
  validatingName: { ...parsers.targets, help: 'Select ValidatingWebhookConfigurations by name.' },
  mutatingName: { ...parsers.targets, help: 'Select MutatingWebhookConfigurations by name.' },
  apiserviceName: {
    ...parsers.targets,
    help: 'Select APIServices by name. Patching one also clears its insecureSkipTLSVerify.',
  },
  crds: {
    ...parsers.crds,
    help: 'Select CRDs by name, for their conversion webhooks. The JSON form {"name": ..., "conversion": ...} also sets spec.conversion.',
  },
  crdApiGroups: { ...list(parsers.objectName), help: 'Select every CRD in these API groups.' },
  service: {
    ...list(parsers.serviceName),
    help: 'Select only the webhooks, CRDs and APIServices that call these Services in --namespace. Without other target flags, all targets are searched.',
  },
  admissionRegistrationVersion: choice('VERSION', ['v1']),
} satisfies FlagGroup;

const INJECTION_FLAGS = {
  patchFailurePolicy: {
    ...choice('POLICY', ['Ignore', 'Fail']),
    help: 'Set the failurePolicy of the selected webhooks to Ignore or Fail. Default: leave it unchanged.',
  },
  patchMode: {
    ...choice('MODE', ['update', 'patch']),
    help: 'The API verb for writing targets, either update or patch. Default: update.',
  },
  promote: {
    ...BOOLEAN,
    help: 'Make a staged certificate live once the targets trust its CA. The run fails if a target that is not selected still needs the old certificate. Default: true for "ensure", otherwise false.',
  },
  settle: {
    ...duration(0, MAX_WAIT),
    help: "How long to wait for the cluster's caches to update, before a promotion and after a rollout. Default: 2s.",
  },
  dropPrevious: {
    ...BOOLEAN,
    help: 'Wait for the servers to load the live certificate, and then drop all other CAs from the CA bundles. The run fails if a server cannot be probed. A dropped key stays untrusted even if its Secret is restored.',
  },
  force: {
    ...BOOLEAN,
    help: 'With --drop-previous or --drop-previous-after, drop without probing the servers. If a server still uses a previous certificate, calls to it fail.',
  },
  dropPreviousAfter: {
    ...duration(0, MAX_VALIDITY),
    help: 'Drop the Secret\'s previous CAs in the first run after the certificate has been live for this long. A CA stays as long as a server needs it or cannot be probed. Default for "ensure": half of the time until the next renewal, and at most 30d.',
  },
  restart: {
    ...parsers.workloads,
    help: 'Restart these workloads once for each new certificate. Write each as deployment/NAME, statefulset/NAME or daemonset/NAME.',
  },
} satisfies FlagGroup;

const REPORT_FLAGS = {
  all: {
    ...BOOLEAN,
    short: 'A',
    help: 'Check every admission webhook, APIService and CRD conversion webhook in the cluster.',
  },
  expiresWithin: {
    ...duration(0, MAX_VALIDITY),
    help: "Report an error if a certificate expires within this time. Default: 5d or a tenth of the certificate's lifetime, whichever is shorter. With --secret-name, the default is the renewal window.",
  },
  wait: {
    ...BOOLEAN,
    help: 'Repeat the check until every server serves a trusted certificate, or until --timeout. Implies --probe=auto.',
  },
  output: {
    ...choice('FORMAT', ['text', 'json', 'prometheus']),
    short: 'o',
    help: 'One of text, json or prometheus. Default: text.',
  },
} satisfies FlagGroup;

const PROBE_FLAG = {
  probe: {
    ...single('ADDRESS', parsers.probe),
    help: 'Which servers to ask for the certificate that they present: auto for every server, or none. "status" also takes HOST:PORT for one server. Default: auto, but "status" asks only the pods that may not have loaded their Secret.',
  },
} satisfies FlagGroup;

const JOB_FLAGS = {
  image: { ...single('IMAGE', parsers.image), help: 'The container image of webhook-certgen, with a tag or digest.' },
  imagePullSecret: { ...list(parsers.objectName), help: 'The names of the Secrets for pulling the image.' },
  name: {
    ...single('NAME', parsers.dnsLabel(MAX_JOB_NAME_LENGTH)),
    help: "The name of the RBAC objects, and the prefix of the Job's name. Default: derived from --secret-name.",
  },
  schedule: {
    ...single('CRON', parsers.schedule),
    help: 'Also print a CronJob with this schedule, which renews the certificate when it is due. Use none to print no CronJob. Default: @daily with --ca-secret, or if --validity is under 10y.',
  },
  hook: {
    ...choice('TOOL', ['helm', 'argocd']),
    help: 'Print two hook Jobs for helm or argocd. The first runs "create" before a deploy, and the second runs "patch --promote". Needs --host.',
  },
  rerun: {
    ...BOOLEAN,
    help: 'Give each Job a new name every time, so that it runs on every deploy. Use this with a tool that prunes old Jobs.',
  },
  controlPlane: { ...BOOLEAN, help: 'Run the pod on a control-plane node, with the host network.' },
  apiServer: {
    ...single('HOST:PORT', parsers.hostPort),
    help: "The API server address that the pod uses. Write host-ip:6443 to use the IP address of the pod's node. Default: the kubernetes Service.",
  },
  overrides: {
    ...single('JSON', parseOverrides),
    help: 'A JSON merge patch for each Job, such as {"spec": ...}. Its first container is merged into the webhook-certgen container. A null value removes a field.',
  },
} satisfies FlagGroup;

const COMMON_FLAGS = { ...SECRET_FLAGS, ...ACCESS_FLAGS, ...RUN_FLAGS };
const WRITE_FLAGS = { ...HOST_AND_WINDOW_FLAGS, ...ISSUING_FLAGS, ...IMMEDIATE_FLAG, ...INJECTION_FLAGS, ...LIVE_FLAG };
export const FLAGS = {
  ...COMMON_FLAGS,
  ...TARGET_FLAGS,
  ...WRITE_FLAGS,
  ...LOOP_FLAGS,
  ...REPORT_FLAGS,
  ...PROBE_FLAG,
  ...JOB_FLAGS,
};
export type OptionName = keyof typeof FLAGS;

/** The settings of a run, from its flags or from a Certificate. A setting that was not given is undefined or empty. */
export type Options = { [Name in OptionName]: ReturnType<(typeof FLAGS)[Name]['read']> };

export function flagNamesIn(...groups: Partial<typeof FLAGS>[]): OptionName[] {
  return groups.flatMap((group) => Object.keys(group) as OptionName[]);
}

/** The flags that each command accepts. A rendered Job gets its arguments in this order. */
export const FLAGS_BY_COMMAND = {
  create: flagNamesIn(
    HOST_AND_WINDOW_FLAGS,
    ISSUING_FLAGS,
    IMMEDIATE_FLAG,
    { promote: INJECTION_FLAGS.promote, settle: INJECTION_FLAGS.settle, restart: INJECTION_FLAGS.restart },
    LIVE_FLAG,
    COMMON_FLAGS,
  ),
  patch: flagNamesIn(TARGET_FLAGS, INJECTION_FLAGS, LIVE_FLAG, COMMON_FLAGS),
  ensure: flagNamesIn(
    TARGET_FLAGS,
    HOST_AND_WINDOW_FLAGS,
    ISSUING_FLAGS,
    INJECTION_FLAGS,
    LOOP_FLAGS,
    LIVE_FLAG,
    COMMON_FLAGS,
    PROBE_FLAG,
  ),
  status: flagNamesIn(TARGET_FLAGS, HOST_AND_WINDOW_FLAGS, REPORT_FLAGS, PROBE_FLAG, LOOP_FLAGS, COMMON_FLAGS),
  manifests: flagNamesIn(
    JOB_FLAGS,
    TARGET_FLAGS,
    HOST_AND_WINDOW_FLAGS,
    ISSUING_FLAGS,
    INJECTION_FLAGS,
    LOOP_FLAGS,
    COMMON_FLAGS,
    PROBE_FLAG,
  ),
  version: flagNamesIn(COMMON_FLAGS),
};
export type CommandName = keyof typeof FLAGS_BY_COMMAND;

/** The headings of the help, in order, with the flags under each. */
export const HELP_GROUPS = {
  'Job:': flagNamesIn(JOB_FLAGS),
  'Report:': flagNamesIn(REPORT_FLAGS),
  'Targets:': flagNamesIn(TARGET_FLAGS),
  'Certificate:': flagNamesIn(HOST_AND_WINDOW_FLAGS, ISSUING_FLAGS, IMMEDIATE_FLAG),
  'CA injection and renewal:': flagNamesIn(INJECTION_FLAGS),
  'Probes:': flagNamesIn(PROBE_FLAG),
  'Running continuously:': flagNamesIn(LOOP_FLAGS),
  'Secret:': flagNamesIn(SECRET_FLAGS),
  'Cluster or files:': flagNamesIn(ACCESS_FLAGS, LIVE_FLAG),
  'General:': flagNamesIn(RUN_FLAGS),
};
