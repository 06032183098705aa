// The objects that earlier releases wrote and printed, as recorded in test/fixtures.

import { onTestFinished } from 'vitest';
import fourth from '../fixtures/release-5c9cc05.json' with { type: 'json' };
import second from '../fixtures/release-206f7e3.json' with { type: 'json' };
import third from '../fixtures/release-cb98203.json' with { type: 'json' };
import first from '../fixtures/release-cd70789.json' with { type: 'json' };
import { pathOf } from './cluster.ts';
import { app, cluster, MUTATING, VALIDATING } from './e2e.ts';

const RELEASES = Object.entries({ cd70789: first, '206f7e3': second, cb98203: third });

/** A Secret in each state that a release could leave it in. */
export const RELEASED_SECRETS = RELEASES.flatMap(([release, { secrets }]) =>
  Object.entries(secrets).map(([state, secret]) => ({ release, state, secret })),
);

/** Two Secrets, and a target whose entry they share. */
export const RELEASED_SHARING = [
  { release: '206f7e3', ...second.shared },
  { release: 'cb98203', ...third.shared },
];

/** A Secret, and the Deployment `server` after --restart has rolled it for that Secret. It has no replicas. */
export const RELEASED_RESTART = third.restarted;

/** What "manifests" printed for some flags. Each set of Jobs renews the Secret `live`. */
export const RELEASED_JOBS = RELEASES.flatMap(([release, { jobs, secrets }]) =>
  jobs.map((job) => ({ release, ...job, live: secrets.live ?? first.secrets.live })),
);

/** What "manifests -f" printed in place of a cert-manager Certificate. */
export const RELEASED_CERTIFICATE_JOBS = [
  { release: '206f7e3', ...second.standIn },
  { release: 'cb98203', ...third.certificate },
];

/** What "manifests --interval 10s --image IMAGE" printed for the namespace and the configuration `released`. */
export const RELEASED_LOOP = fourth.loop;

/** Returns an app in the namespace that the fixtures of earlier releases name, and removes it when the test ends. */
export function releasedApp() {
  onTestFinished(async () => {
    for (const kind of [VALIDATING, MUTATING]) await cluster.remove(kind, 'released');
    await cluster.remove('Service', 'hook', 'released');
    // Only some tests create these two. The Deployment goes last, because it may own the Secret.
    await cluster.api('DELETE', pathOf('Secret', 'tls', 'released'));
    await cluster.api('DELETE', pathOf('Deployment', 'server', 'released'));
  });
  return app('released');
}
