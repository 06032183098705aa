// The starting point of the rotation tests: an in-memory cluster in which "ensure" has run once.

import { X509Certificate } from 'node:crypto';
import { Failure } from '../../src/common/failure.ts';
import { withValue } from '../../src/common/json.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import { BACKDATE } from '../../src/pki/lifetime.ts';
import { ALL, type Gate, HOST, signedByAny, TARGETS, World } from './model.ts';
import { secret } from './objects.ts';
import { foreignValues, goValues, pemBlocks } from './openssl.ts';

export const SERVICE = { name: 'hook', namespace: 'app' };

/** The in-memory cluster of the test that is running. */
export let world: World;
/** The certificate that `install` issued. */
export let firstCert: string;

/** Starts a new cluster whose targets trust a certificate that is valid for 90 days. Call it in `beforeEach`. */
export async function install(): Promise<void> {
  world = new World();
  // The certificate is backdated, and the tests count from the start of its validity.
  world.now += BACKDATE;
  await world.run(`ensure ${ALL} --validity 90d`);
  world.now -= BACKDATE;
  firstCert = world.values.cert;
}

export const stage = (flags = '') => world.run(`create --host ${HOST} --renew ${flags}`);
export const renew = () => world.run(`ensure ${ALL} --renew`);
export const cas = () => pemBlocks(world.values.ca);
export const trustedEverywhere = (cert: string) => TARGETS.every((name) => signedByAny(world.bundle(name), cert));

export const withBundle = (name: string, pem: string) =>
  withValue(world.objects.get(name), ['webhooks', 0, 'clientConfig', 'caBundle'], btoa(pem));
export const deployment = (ready: number) => ({
  kind: 'Deployment' as const,
  metadata: { name: 'server', namespace: 'app' },
  spec: {},
  status: { observedGeneration: 1e9, replicas: 1, updatedReplicas: ready, availableReplicas: ready },
});

/** Returns a gate that denies every step that matches. */
export const denying = (pattern: RegExp) => (step: string) => {
  if (pattern.test(step)) throw new Failure('denied', 'Denied.');
};

/** Returns a gate that fails every step that matches, as an admission webhook that cannot be called would. */
export const blockedByWebhook = (pattern: RegExp) => (step: string) => {
  if (pattern.test(step)) throw new Failure('unavailable', 'The webhook failed.', '', { webhook: 'guard' });
};

/** Returns the steps of a run that would not be retried after a 403, because the run can do without them. */
export async function optionalSteps(line: string, gate: Gate = () => {}): Promise<string[]> {
  const steps: string[] = [];
  await world.run(line, (step, options) => {
    if (options?.optional) steps.push(step);
    return gate(step, options);
  });
  return steps;
}

/** Replaces the Secret with one that another tool has issued for a year, and sets the clock to that time. */
export function putForeignSecret(changes: Record<string, string> = {}): Record<string, string> {
  foreign ??= foreignValues([HOST]);
  world.now = Date.now();
  world.put(secret('app', { ...foreign, ...changes }));
  return world.values;
}

/** Replaces the Secret with one from kube-webhook-certgen. */
export function putUpstreamSecret(): void {
  upstream ??= goValues([HOST]);
  world.now = Date.now();
  world.put(secret('app', upstream));
}
// These values are made once, because openssl is slow.
let upstream: Record<string, string> | undefined;
let foreign: Record<string, string> | undefined;

export const RESTART = '--restart deployment/server';

export const object = (name: string): KubeObject => world.objects.get(name) as KubeObject;
export const ensure = (flags = '', gate?: Gate) => world.run(`ensure ${ALL} ${flags}`, gate);
export const trusting = (cert: string): string[] =>
  TARGETS.filter((name) => world.objects.has(name) && signedByAny(world.bundle(name), cert));
export const fingerprintOf = (cert: string): string => new X509Certificate(cert).fingerprint256;

/** Completes the rollout of the Deployment `server`. */
export function rollOut(): void {
  const server = object('server');
  const counts = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  server.status = { observedGeneration: server.metadata.generation, ...counts };
}

/** Fails the run, as --timeout would, at its first pause other than --settle. */
export const timeOut: Gate = (step) => {
  if (step.startsWith('sleep') && step !== 'sleep 2000') throw new Failure('timeout', 'Gave up.');
};

/** Adds the Deployment `server`, whose generation rises with every write. */
export function addServer(): void {
  world.onWrite = (name) => {
    if (name === 'server') object(name).metadata.generation = Number(object(name).metadata.resourceVersion);
  };
  world.put({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'server', namespace: 'app' }, spec: {} });
  rollOut();
}
