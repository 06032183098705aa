// The rules that tie one flag to another.

import { Failure } from '../common/failure.ts';
import { keyClash, renewBeforeTooLong } from '../output/obstacles.ts';
import { defaultName } from '../render/names.ts';
import { clashingKey } from '../secret/layout.ts';
import { isEmpty, namesNoTarget } from '../targets/selection.ts';
import type { CommandName } from './commands.ts';
import { COVERAGE, type FlagName, type Flags, namesOf, TARGETS } from './flags.ts';
import { askedKeys, readsCertificates, SECRET_FLAGS, selectionOf } from './options.ts';

const DESCRIBED_BY_CERTIFICATES: FlagName[] = [
  'host',
  'label',
  'annotation',
  'client-auth',
  'cert-dir',
  'patch-failure-policy',
  'restart',
  'name',
  'hook',
];

/** All that can be known to be wrong before anything is read. */
export function checkUsage(command: CommandName, flags: Flags): void {
  const rendering = command === 'manifests';
  const standsIn = readsCertificates(flags) && command !== 'create' && command !== 'patch';
  const needsTargets = ['patch', 'ensure', 'manifests'].includes(command) && flags.filename.length === 0;
  const bothOff =
    flags['webhook-name'].length > 0 && flags['patch-validating'] === false && flags['patch-mutating'] === false;
  const selection = selectionOf(flags);
  const noTarget = isEmpty(selection);
  const ofOneSecret = firstGiven(flags, [...SECRET_FLAGS, ...namesOf(TARGETS, COVERAGE)]);
  const ofOneCertificate = firstGiven(flags, [...SECRET_FLAGS, ...namesOf(TARGETS), ...DESCRIBED_BY_CERTIFICATES]);
  const rules: [unknown, string][] = [
    [flags.all && ofOneSecret, `--${ofOneSecret} cannot go with --all, which finds every Secret and target by itself.`],
    [
      standsIn && ofOneCertificate,
      `--${ofOneCertificate} is for one Secret, so it needs --secret-name. Without that, the Certificates in the manifests describe each Secret.`,
    ],
    [
      standsIn && flags.probe && flags.probe !== 'auto',
      'Without --secret-name, only --probe=auto can tell which server has which Secret.',
    ],
    [flags.live && flags.filename.length === 0, '--live needs -f. Without it, the run works on the cluster anyway.'],
    [flags.owner && flags.filename.length > 0, '--owner cannot go with -f: it needs a UID, and manifests have none.'],
    [flags.all && flags.probe && flags.probe !== 'auto', '--all takes only --probe=auto.'],
    [
      !flags.all && !standsIn && !flags['secret-name'],
      `--secret-name is required${command === 'status' ? ', or --all for the whole cluster' : ''}.`,
    ],
    [
      !flags.all && flags.probe === 'auto' && noTarget && flags.filename.length === 0,
      '--probe=auto needs targets, to find their servers.',
    ],
    [
      command === 'create' && flags.host.length === 0 && !flags.renew,
      '--host is required: the names by which the server is called, such as SERVICE.NAMESPACE.svc.',
    ],
    [
      namesNoTarget(selection) && bothOff,
      '--patch-validating and --patch-mutating are both false, so --webhook-name names no target.',
    ],
    [
      noTarget && needsTargets,
      'No target is named. Give --webhook-name, --validating-name, --mutating-name, --apiservice-name, --crds, --crd-api-groups or --service.',
    ],
    [
      rendering && !standsIn && namesNoTarget(selection),
      '--service needs target flags in "manifests": a right to update targets of any name is as good as cluster-admin.',
    ],
    [
      flags.renew && flags['drop-previous'] && flags.restart.length === 0,
      '--drop-previous cannot go with --renew: servers need the earlier CA until they have reloaded. Add --restart to wait for that.',
    ],
    [rendering && !flags.image, '--image is required.'],
    [
      rendering && flags.filename.length > 0 && !standsIn,
      '--filename cannot go with --secret-name in "manifests": with it, each Certificate there gets a Job.',
    ],
    [rendering && flags['cert-dir'], '--cert-dir cannot go with "manifests": the Job has nowhere to write.'],
    [flags.server && flags['api-server'], '--server and --api-server both name the API endpoint. Give one.'],
    [flags.schedule && flags.renew, '--schedule cannot go with --renew: every run would renew.'],
    [
      flags.schedule && flags['drop-previous'],
      '--schedule cannot go with --drop-previous: a run could drop a CA that servers still need. Use --drop-previous-after.',
    ],
    [flags.hook && flags.host.length === 0, '--hook needs --host: "create" runs before the targets exist.'],
    [
      flags.hook && isOwnedByJobAccount(flags),
      "--owner cannot be the hooks' own ServiceAccount: it is deleted at each release, and the Secret would go with it. Name your server's workload.",
    ],
  ];
  const broken = rules.find(([isBroken]) => isBroken);
  if (broken) throw new Failure('usage', broken[1]);
  const key = clashingKey(askedKeys(flags));
  if (key !== undefined) throw new Failure('usage', ...keyClash(key));
  checkRenewalWindow(flags);
}

export function checkRenewalWindow({ validity, 'renew-before': renewBefore = 0 }: Flags): void {
  if (validity && renewBefore >= validity) throw new Failure('usage', ...renewBeforeTooLong(renewBefore, validity));
}

function isOwnedByJobAccount({ owner, name, 'secret-name': secretName = '' }: Flags): boolean {
  return owner?.kind === 'ServiceAccount' && owner.name === (name ?? defaultName(secretName));
}

function firstGiven(flags: Flags, names: FlagName[]): FlagName | undefined {
  return names.find((name) => {
    const value = flags[name];
    return typeof value === 'object' ? Object.keys(value).length > 0 : value !== undefined;
  });
}
