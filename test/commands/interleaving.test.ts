// Never an untrusted moment: runs of the real commands take turns at random, and crash.
import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { ALL, HOST, signedByAny, TARGETS, World } from '../support/model.ts';
import { seeded } from '../support/process.ts';

/** How long an API server may go on using a bundle that has been replaced. Below --settle. */
const CACHE_LAG = 1500;
const LINES = [
  `ensure ${ALL}`,
  `ensure ${ALL} --renew`,
  `ensure ${ALL} --renew --host shed`,
  `ensure ${ALL} --host x`,
  `ensure ${ALL} --host y --validity 30d`,
  `create --host ${HOST} --renew`,
  'create --host z',
  'create --host z --renew',
  'patch --validating-name a',
  'patch --validating-name b',
  `patch ${ALL} --promote`,
  `patch ${ALL} --promote --drop-previous`,
];

async function simulate(seed: number, lines: string[]) {
  const random = seeded(seed);
  const pick = <T>(items: T[]): T => items[Math.floor(random() * items.length)];
  vi.spyOn(Math, 'random').mockImplementation(random);
  const world = new World();
  await world.run(`ensure ${ALL}`);

  const history = [world.values.cert];
  const mayDrop = new Set<string>();
  const inEffect = TARGETS.map((name) => ({ name, bundle: world.bundle(name), until: Number.POSITIVE_INFINITY }));
  const faults: string[] = [];
  world.onWrite = (name) => {
    for (const old of inEffect) if (old.name === name) old.until = Math.min(old.until, world.now + CACHE_LAG);
    if (name !== 'tls') inEffect.push({ name, bundle: world.bundle(name), until: Number.POSITIVE_INFINITY });
    if (world.values.cert !== history[0]) history.unshift(world.values.cert);
    const needed = history.slice(0, mayDrop.has(history[0]) ? 1 : 2);
    for (const { name: target, bundle, until } of inEffect) {
      if (until > world.now && !needed.every((cert) => signedByAny(bundle, cert)))
        faults.push(`${target} after a write to ${name}`);
    }
  };

  const actors = Array.from({ length: 4 }, () => ({
    waiting: [] as { at: number; go(): void }[],
    done: true,
    runsLeft: 2,
  }));
  const start = (actor: (typeof actors)[number], line = pick(lines)) => {
    const waiting: typeof actor.waiting = [];
    let hasRead = false;
    Object.assign(actor, { waiting, done: false, runsLeft: actor.runsLeft - 1 });
    const gate = async (step: string) => {
      // Now and then long enough for another run to get through a whole renewal.
      const stall = random() < 0.15 ? random() * 8000 : 0;
      await new Promise<void>((go) =>
        waiting.push({ at: world.now + stall + Number(/^sleep (\d+)/.exec(step)?.[1] ?? 0), go }),
      );
      if (step === 'get tls' && !hasRead && line.includes('--drop-previous')) mayDrop.add(world.values.cert);
      hasRead ||= step === 'get tls';
    };
    world
      .run(line, gate)
      .catch((error) => faults.push(`${line}: ${error.message}`))
      .finally(() => (actor.done ||= actor.waiting === waiting));
  };

  while (actors.some(({ done, runsLeft }) => !done || runsLeft > 0)) {
    const actor = pick(actors);
    if (actor.done && actor.runsLeft > 0) start(actor);
    else if (random() < 0.03) Object.assign(actor, { waiting: [], done: true });
    else {
      const ready = actor.waiting.filter(({ at }) => at <= world.now);
      if (ready.length > 0) actor.waiting.splice(actor.waiting.indexOf(pick(ready)), 1)[0].go();
      else world.now += 100;
    }
    // Making keys takes real time, in which nothing else may happen, or the seed would not decide the order.
    do await setImmediate();
    while (!actor.done && actor.waiting.length === 0);
  }

  await world.run(`ensure ${ALL}`, (step) => (world.now += Number(/^sleep (\d+)/.exec(step)?.[1] ?? 0)));
  vi.restoreAllMocks();
  return { world, faults, generations: history.length };
}

const SEEDS = Array.from({ length: Number(process.env.INTERLEAVINGS ?? 150) }, (_, seed) => seed);

test('every target trusts the live certificate and the one before it, after every write', { timeout: 0 }, async () => {
  let promotions = 0;
  for (const seed of SEEDS) {
    const { world, faults, generations } = await simulate(seed, LINES);
    expect(faults, `seed ${seed}`).toEqual([]);
    expect(Object.keys(world.values), `seed ${seed}`).toEqual(['ca', 'cert', 'key']);
    for (const name of TARGETS) expect(world.bundle(name), `seed ${seed}`).toBe(world.values.ca);
    promotions += generations - 1;
  }
  expect(promotions).toBeGreaterThan(SEEDS.length);
});

test.each(['--settle 0', '--promote --validating-name a'])('the check can fail: it catches %s', async (misuse) => {
  const lines = [
    `create --host ${HOST} --renew`,
    misuse.includes('settle') ? `ensure ${ALL} ${misuse}` : `patch ${misuse}`,
  ];
  const faults: string[] = [];
  for (const seed of SEEDS.slice(0, 10)) faults.push(...(await simulate(seed, lines)).faults);
  expect(faults).toContainEqual(expect.stringContaining('after a write to tls'));
});
