import { describe, expect, test } from 'vitest';
import { endpointId } from '../../../src/probe/routes.ts';
import { withEarlierProbes } from '../../../src/rotation/servers/probe-history.ts';

const endpointOf = (uid: string) => ({
  type: 'endpoint',
  address: { host: '10.0.0.1', port: 443 },
  pod: { kind: 'Pod', namespace: 'app', name: 'server-0', uid },
});
/** `shows` is the name of a certificate, or the outcome of a probe that saw none. */
const probe = (shows: string, uid = 'a') => ({
  server: uid,
  endpoint: endpointOf(uid),
  ...(['old', 'new'].includes(shows)
    ? { outcome: 'certificate', chain: [{ fingerprint: shows }] }
    : { outcome: shows, chain: [] }),
});
const isOld = ({ chain }) => chain[0]?.fingerprint === 'old';
const running = (...uids: string[]) => new Set(uids.map((uid) => endpointId(endpointOf(uid))));

describe('a server that has shown an outdated certificate', () => {
  test.each([
    ['shows it again', [probe('old')], running('a'), 1],
    ['shows the new certificate', [probe('new')], running('a'), 0],
    ['does not answer', [probe('unknown')], running('a'), 1],
    ['sends a TLS alert', [probe('broken')], running('a'), 1],
    ['refuses the connection', [probe('absent')], running('a'), 1],
    ['is no longer ready', [probe('new', 'b')], running('a', 'b'), 1],
    ['is terminating or gone', [probe('new', 'b')], running('b'), 0],
    ['is replaced by a pod with the same name that does not answer', [probe('unknown', 'b')], running('b'), 0],
    ['can no longer be found', [], undefined, 1],
  ])('%s', (_name, latest, stillRunning, blocking) => {
    expect(withEarlierProbes(latest, [probe('old')], stillRunning).filter(isOld)).toHaveLength(blocking);
  });
});
