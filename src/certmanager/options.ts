// A Certificate as the options that say the same. From there on it takes the way of any other run.

import type { Backend } from '../backends/backend.ts';
import { listAt } from '../common/json.ts';
import { MINUTE, SECOND, YEAR } from '../common/time.ts';
import type { Ref } from '../kube/objects.ts';
import type { Options } from '../options/flags.ts';
import { withTargets } from '../options/options.ts';
import * as value from '../options/values.ts';
import { checkWindow, widenedWindow } from '../options/window.ts';
import { KEY_ENCODINGS, KEY_TYPES } from '../pki/keys.ts';
import { TLS_TYPE } from '../secret/layout.ts';
import { CLIENT_AUTH_DELAY, checkRenewalWindow, DEFAULT_VALIDITY } from '../secret/plan.ts';
import type { CertificateSpec } from './certificate.ts';
import { countWorkloads, type Mount, type StandIn } from './stand-ins.ts';

/** It lets the injector read the Secret, and there is no injector. */
const ALLOW_INJECTION = /\/allow-direct-injection$/;

export interface SecretStandIn extends StandIn {
  options: Options;
}

/** Whether anything will run again to renew it. */
export function honoursLifetime({ schedule, validity }: Options): boolean {
  return schedule !== undefined && validity === undefined;
}

/** What the user gave beats the Certificate. A value that Kubernetes or a flag would not take is a usage failure. */
export function optionsFor({ command, given, log }: Backend, standIn: StandIn): Options {
  const { certificate, callers, sharesTarget, mounts } = standIn;
  for (const { ref } of callers) value.objectName(ref.name, `the name of its ${ref.kind}`);
  const services = new Set(sharesTarget ? callers.flatMap(({ entry }) => entry.service?.name ?? []) : []);
  const options: Options = {
    ...withTargets(
      given,
      callers.map(({ ref }) => ref),
    ),
    namespace: value.namespace(certificate.ref.namespace, 'its namespace'),
    secretName: value.objectName(certificate.secretName, 'its secretName'),
    secretType: TLS_TYPE,
    // A Job gets them as they are written, and reads them itself.
    host: [
      ...new Set(certificate.hosts.map((host) => (command === 'manifests' ? host : value.host(host, 'its host')))),
    ],
    service: [...services].map((name) => value.serviceName(name, 'its Service')),
    // With no target there is no trust to widen first.
    immediate: callers.length === 0 || undefined,
    restart: given.restart.filter((wanted) => mounts.some((mount) => isOf(mount, wanted))),
  };
  if (command === 'status') return options;

  const issuing = { ...options, ...keyAndMetadata(standIn, given), ...lifetime(certificate, given) };
  if (honoursLifetime(given) && given.renewBefore === undefined) issuing.renewBefore = widenedWindow(issuing);
  checkRenewalWindow(issuing.validity, issuing.renewBefore);
  checkWindow(issuing, log);
  if (command !== 'manifests' || given.schedule || !issuing.clientAuth) return issuing;
  // No later run would promote what this Job stages, so it waits for the pods itself.
  return { ...issuing, settle: given.settle ?? CLIENT_AUTH_DELAY + 10 * SECOND, timeout: given.timeout ?? 8 * MINUTE };
}

export function isOf({ workload }: Mount, { kind, name }: Pick<Ref, 'kind' | 'name'>): boolean {
  return workload.kind === kind && workload.name === name;
}

function keyAndMetadata({ certificate, mounts }: StandIn, given: Options): Partial<Options> {
  // With no usages, cert-manager's certificates serve clients too. Workloads that share one may call each other.
  const isShared = listAt(certificate.spec, 'usages').length === 0 && countWorkloads(mounts) > 1;
  const metadata = (kind: 'label' | 'annotation'): Record<string, string> => {
    const pairs = Object.entries(certificate[`${kind}s`]).filter(([key]) => !ALLOW_INJECTION.test(key));
    return value.checkMetadata(
      kind,
      Object.fromEntries(pairs) as Record<string, string>,
      `its secretTemplate's ${kind}`,
    );
  };
  return {
    keyType: given.keyType ?? KEY_TYPES.find((type) => type === certificate.keyType),
    keyEncoding: given.keyEncoding ?? KEY_ENCODINGS.find((encoding) => encoding === certificate.keyEncoding),
    clientAuth: certificate.clientAuth || isShared || undefined,
    label: metadata('label'),
    annotation: metadata('annotation'),
  };
}

function lifetime({ duration, renewBefore }: CertificateSpec, given: Options): Partial<Options> {
  if (given.validity) return {};
  if (honoursLifetime(given)) return { validity: duration, renewBefore: given.renewBefore ?? renewBefore };
  // The window that 100 years have anyway. Spelled out, it also makes an adopted 90-day certificate due.
  return { validity: DEFAULT_VALIDITY, renewBefore: given.renewBefore ?? 33 * YEAR };
}
