// Guards that matter only when something changes at just the wrong moment.

import { beforeEach, describe, expect, test } from 'vitest';
import { withValue } from '../../src/common/json.ts';
import { DAY } from '../../src/common/time.ts';
import { ALL, HOST, justBefore, signedByAny, TARGETS, World } from '../support/model.ts';
import { crd, secret, webhooks } from '../support/objects.ts';
import { foreignValues } from '../support/openssl.js';
import { makeCa } from '../support/openssl.ts';

const SERVICE = { name: 'hook', namespace: 'app' };
let world: World;
let first: string;
const trustedEverywhere = (cert: string) => TARGETS.every((name) => signedByAny(world.bundle(name), cert));

beforeEach(async () => {
  world = new World();
  await world.run(`ensure ${ALL} --validity 90d`);
  first = world.values.cert;
});

describe('a drop keeps the CA that servers use', () => {
  /** The run has read the Secret once, and then has to start again. */
  const meanwhile = (line: string, change: () => unknown) =>
    world.run(
      line,
      justBefore(/^update a/, async () => {
        await change();
        for (const name of TARGETS) world.put(world.objects.get(name) as never);
      }),
    );
  const makeAnew = () => {
    world.objects.delete('tls');
    return world.run(`create --host ${HOST}`);
  };

  test('if the Secret is made anew during the run', async () => {
    await world.run(`create --host ${HOST} --renew`);
    const { warnings } = await meanwhile(`patch ${ALL} --drop-previous`, makeAnew);
    expect([trustedEverywhere(first), warnings[0]]).toEqual([true, expect.stringMatching(/^Nothing is dropped/)]);
  });

  test('also with --restart, whose rollout may be that of another workload', async () => {
    const status = { observedGeneration: 1e9, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
    world.put({ kind: 'Deployment', metadata: { name: 'server', namespace: 'app' }, spec: {}, status });
    await world.run(`create --host ${HOST} --renew`);
    await meanwhile(`patch ${ALL} --drop-previous --restart deployment/server`, makeAnew);
    expect(trustedEverywhere(first)).toBe(true);
  });

  test("if another tool's Secret, which holds only a CA, gets another one during the run", async () => {
    world.now = Date.now();
    const putCa = (pem: string) => world.put(secret('app', { 'ca.crt': pem }));
    putCa(makeCa().cert);
    const { warnings } = await meanwhile(`patch ${ALL} --drop-previous`, () => putCa(makeCa().cert));
    expect([trustedEverywhere(first), warnings[0]]).toEqual([true, expect.stringMatching(/^Nothing is dropped/)]);
  });

  test('if it is due, but no server can have loaded the Secret, whose key is broken', async () => {
    await world.run(`ensure ${ALL} --renew`);
    world.damage({ key: 'x' });
    world.now += DAY;
    await world.run(`patch ${ALL} --drop-previous-after 1h`);
    expect(trustedEverywhere(first)).toBe(true);
  });
});

describe('nothing is promoted if, during the settle,', () => {
  test('the staged certificate expires', async () => {
    await world.run(`create --host ${HOST} --renew --validity 1d`);
    const expire = justBefore(/^sleep 2000/, () => (world.now += 2 * DAY));
    await world.run(`patch ${ALL} --promote`, expire).catch(String);
    expect(world.values.cert).toBe(first);
  });

  test('a target appears that trusts it, but calls a host which it sheds', async () => {
    await world.run(`ensure ${ALL} --host shed.app.svc`);
    const live = world.values.cert;
    await world.run(`create --host ${HOST} --renew`);
    world.mayList = true;
    const late = webhooks('Mutating', 'c', { ...SERVICE, name: 'shed' });
    const appear = () => world.put(withValue(late, ['webhooks', 0, 'clientConfig', 'caBundle'], btoa(world.values.ca)));
    await world.run('patch --service hook,shed --promote', justBefore(/^sleep 2000/, appear));
    expect(world.values.cert).toBe(live);
  });

  test('the last target of the selection is deleted', async () => {
    world.mayList = true;
    for (const name of TARGETS) world.objects.delete(name);
    world.put(crd('as.example.com', SERVICE));
    const remove = justBefore(/^sleep 2000/, () => world.objects.delete('as.example.com'));
    const run = world.run(`ensure --crd-api-groups example.com --host ${HOST} --renew`, remove);
    await expect(run).rejects.toThrow('none of the selected targets');
    expect(world.values.cert).toBe(first);
  });
});

describe('a run warns', () => {
  test.each([
    ['23h59m', 1],
    ['24h', 0],
  ])('when --validity %s shortens a live certificate: %i', async (validity, count) => {
    const line = `ensure ${ALL} --validity ${validity} --renew`;
    expect((await world.run(line)).warnings).toEqual(Array(count).fill(expect.stringContaining('from 90d to')));
    expect((await world.run(line)).warnings).toEqual([]);
  });

  test('of each key that keeps the old pair in a Secret that it adopts', async () => {
    world.now = Date.now();
    const values = foreignValues([HOST]);
    const combined = values['tls.key'] + values['tls.crt'];
    world.put(secret('app', { ...values, 'tls-combined.pem': combined, 'keystore.p12': 'x', other: makeCa().cert }));
    const { warnings } = await world.run(`create --host ${HOST} --adopt`);
    expect(warnings).toEqual([expect.stringMatching(/under "tls-combined.pem"(,| and) "keystore.p12", which/)]);
  });

  test('of a host that only the staged certificate covers, with the command that promotes', async () => {
    world.objects.delete('tls');
    await world.run('create --host typo');
    await world.run(`create --host ${HOST}`);
    const { warnings } = await world.run(`patch ${ALL}`);
    expect(warnings.at(-1)).toMatch(/Make that live with: webhook-certgen patch .* --promote$/);
  });
});
