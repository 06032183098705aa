// Runs of the real commands take turns at random, and crash. No target may ever distrust a certificate that is in use.

import { setImmediate } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { ALL, type Gate, HOST, signedByAny, TARGETS, World } from '../support/model.ts';
import { bundlesOf } from '../support/objects.ts';
import { seeded } from '../support/process.ts';

/** How long an API server may go on using a bundle that has been replaced. It is less than --settle. */
const CACHE_LAG = 1500;
const RENEWALS = [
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
const DELETE = 'delete the Secret, and create it again';
const RESET = 'reset a target';
const MISHAPS = [
  DELETE,
  RESET,
  RESET,
  `ensure ${ALL} --secret-name typo --renew`,
  `patch ${ALL} --secret-name other --drop-previous`,
  `ensure ${ALL} --renew`,
  `ensure ${ALL} --renew`,
  `patch ${ALL} --promote`,
];

const RELOAD = 'reload the server';
const RESTORE = 'back the Secret up, and restore it later';
const WRONG = '--restart deployment/wrong';
const LATE = [
  RELOAD,
  RELOAD,
  RESTORE,
  RESTORE,
  RESTORE,
  `ensure ${ALL} --renew`,
  `ensure ${ALL} --renew`,
  `patch ${ALL}`,
  `patch ${ALL} --drop-previous`,
  `ensure ${ALL} --renew ${WRONG} --drop-previous`,
  `ensure ${ALL} ${WRONG} --drop-previous-after 0s`,
];

/** After every write, looks for a target that does not trust a certificate which a server may have. */
class Watch {
  readonly violations: string[] = [];
  readonly tally = { promotions: 0, deletions: 0, resets: 0, reloads: 0, restores: 0 };
  /** A certificate that was live when a --drop-previous began. That flag asserts that the servers have it. */
  readonly vouched = new Set<string>();
  /** The Secret's live certificates, newest first. */
  #served: string[];
  /** The certificates of Secrets that have been deleted. */
  #orphans: string[] = [];
  #live: string | undefined;
  #inEffect: { name: string; bundle: string; until: number }[] = [];

  constructor(private readonly world: World) {
    this.#live = world.values.cert;
    this.#served = [this.#live];
    for (const name of TARGETS) this.onWrite(name);
  }

  get needed(): string[] {
    if (this.world.served) return [this.world.served];
    return [...this.#orphans, ...this.#served.slice(0, this.vouched.has(this.#served[0]) ? 1 : 2)];
  }

  trusts = (cert: string) => this.#inEffect.every(({ bundle }) => signedByAny(bundle, cert));

  onWrite(name: string): void {
    const { world } = this;
    for (const old of this.#inEffect) if (old.name === name) old.until = Math.min(old.until, world.now + CACHE_LAG);
    if (TARGETS.includes(name)) this.#inEffect.push({ name, bundle: world.bundle(name), until: Infinity });
    this.#inEffect = this.#inEffect.filter(({ until }) => until > world.now);

    const { cert } = world.values;
    const promoted = Boolean(cert && this.#live && cert !== this.#live);
    if (promoted) this.tally.promotions++;
    if (!cert) this.#orphans.push(...this.#served.splice(0).slice(0, 2));
    // A new Secret's certificate is live before its CA can be injected, so it counts only after the injection.
    else if (promoted || (this.#served.length === 0 && this.trusts(cert))) this.#served.unshift(cert);
    this.#live = cert;
    if (!this.needed.every(this.trusts)) this.violations.push(`after a write to ${name}`);
  }
}

async function simulate(seed: number, lines: string[]) {
  const random = seeded(seed);
  const pick = <T>(items: T[]): T => items[Math.floor(random() * items.length)];
  vi.spyOn(Math, 'random').mockImplementation(random);
  const world = new World();
  await world.run(`ensure ${ALL}`);
  await world.run('create --secret-name other --host other');
  // This server loads the Secret only when it is told to.
  if (lines.includes(RELOAD)) world.served = world.values.cert;
  const status = { observedGeneration: 1e9, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  world.put({ kind: 'Deployment', metadata: { name: 'wrong', namespace: 'app' }, spec: {}, status });
  const watch = new Watch(world);
  world.onWrite = (name) => watch.onWrite(name);

  const actors = Array.from({ length: 4 }, () => ({
    waiting: [] as { at: number; go(): void }[],
    line: '',
    done: true,
    /** True between the run's last read of the targets and its promotion, when it cannot notice a change. */
    committed: false,
    runsLeft: 2,
  }));

  async function remove(gate: Gate) {
    await gate('delete');
    if (world.objects.delete('tls')) watch.tally.deletions++;
    watch.onWrite('tls');
    await world.run(`create --host ${HOST}`, gate);
  }

  /** Resets a target as a deploy would, to a version that still works but may lack the staged CA. */
  async function reset(gate: Gate) {
    const name = pick(TARGETS);
    const earlier = world.objects.get(name);
    await gate(`sleep ${Math.round(random() * 2000)}`);
    const [bundle] = bundlesOf(earlier);
    if (actors.some(({ committed }) => committed) || bundle === world.bundle(name)) return;
    if (![...watch.needed, world.values.cert].every((cert) => cert && signedByAny(bundle, cert))) return;
    watch.tally.resets++;
    world.put(earlier as never);
  }

  async function reload(gate: Gate) {
    await gate(`sleep ${Math.round(random() * 8000)}`);
    const { cert } = world.values;
    if (cert === world.served || !watch.trusts(cert)) return;
    world.served = cert;
    watch.tally.reloads++;
  }

  /** Restores the Secret, but never from a backup made during a renewal, nor once a drop has probed the servers. */
  async function restore(gate: Gate) {
    const { values, objects } = world;
    const backup = objects.get('tls');
    await gate(`sleep ${Math.round(random() * 20_000)}`);
    const dropping = actors.some(({ done, line }) => !done && line.includes('--drop'));
    if (dropping || values['next.crt'] || values.cert === world.values.cert) return;
    watch.tally.restores++;
    world.put(backup as never);
  }

  const start = (actor: (typeof actors)[number], line = pick(lines)) => {
    const waiting: typeof actor.waiting = [];
    let hasRead = false;
    Object.assign(actor, { waiting, line, done: false, runsLeft: actor.runsLeft - 1 });
    const gate = async (step: string) => {
      // Some pauses are long enough for another run to complete a whole renewal.
      const stall = random() < 0.15 ? random() * 8000 : 0;
      await new Promise<void>((go) =>
        waiting.push({ at: world.now + stall + Number(/^sleep (\d+)/.exec(step)?.[1] ?? 0), go }),
      );
      if (!step.startsWith('get')) actor.committed = step === 'sleep 2000';
      if (step === 'get tls' && !hasRead && line.includes('--drop-previous')) watch.vouched.add(world.values.cert);
      hasRead ||= step === 'get tls';
    };
    const work =
      { [DELETE]: remove, [RESET]: reset, [RELOAD]: reload, [RESTORE]: restore }[line]?.(gate) ?? world.run(line, gate);
    work
      .catch((error) => watch.violations.push(`${line}: ${error.message}`))
      .finally(() => (actor.done ||= actor.waiting === waiting));
  };

  while (actors.some(({ done, runsLeft }) => !done || runsLeft > 0)) {
    const actor = pick(actors);
    if (actor.done && actor.runsLeft > 0) start(actor);
    else if (random() < 0.03 && actor.line !== DELETE)
      Object.assign(actor, { waiting: [], done: true, committed: false });
    else {
      const ready = actor.waiting.filter(({ at }) => at <= world.now);
      if (ready.length > 0) actor.waiting.splice(actor.waiting.indexOf(pick(ready)), 1)[0].go();
      else world.now += 100;
    }
    // Making keys takes real time, in which nothing else may happen, or the seed would not decide the order.
    do await setImmediate();
    while (!actor.done && actor.waiting.length === 0);
  }

  await world.run(`ensure ${ALL} --probe none`, (step) => (world.now += Number(/^sleep (\d+)/.exec(step)?.[1] ?? 0)));
  vi.restoreAllMocks();
  return { world, violations: watch.violations, tally: watch.tally };
}

const SEEDS = Array.from({ length: Number(process.env.INTERLEAVINGS ?? 60) }, (_, seed) => seed);

test('every target trusts the live certificate and the one before it, after every write', { timeout: 0 }, async () => {
  let promotions = 0;
  for (const seed of SEEDS) {
    const { world, violations, tally } = await simulate(seed, RENEWALS);
    expect(violations, `seed ${seed}`).toEqual([]);
    expect(Object.keys(world.values), `seed ${seed}`).toEqual(['ca', 'cert', 'key']);
    for (const name of TARGETS) expect(world.bundle(name), `seed ${seed}`).toBe(world.values.ca);
    promotions += tally.promotions;
  }
  expect(promotions).toBeGreaterThan(SEEDS.length);
});

test('also when the Secret is deleted, a wrong one is used, and targets are reset', { timeout: 0 }, async () => {
  const total = { promotions: 0, deletions: 0, resets: 0 };
  for (const seed of SEEDS) {
    const { world, violations, tally } = await simulate(seed, MISHAPS);
    expect(violations, `seed ${seed}`).toEqual([]);
    for (const name of TARGETS) expect(signedByAny(world.bundle(name), world.values.cert), `seed ${seed}`).toBe(true);
    for (const key of Object.keys(total)) total[key] += tally[key];
  }
  for (const [key, count] of Object.entries(total)) expect(count, key).toBeGreaterThan(SEEDS.length / 10);
});

test('also with a restored Secret, a wrong workload, and a server that reloads late', { timeout: 0 }, async () => {
  const total = { promotions: 0, reloads: 0, restores: 0 };
  for (const seed of SEEDS) {
    const { violations, tally } = await simulate(seed, LATE);
    expect(violations, `seed ${seed}`).toEqual([]);
    for (const key of Object.keys(total)) total[key] += tally[key];
  }
  for (const [key, count] of Object.entries(total)) expect(count, key).toBeGreaterThan(SEEDS.length / 20);
});

test.each([
  [[RELOAD, `ensure ${ALL} --renew ${WRONG} --drop-previous --force`]],
  [[`create --host ${HOST} --renew`, `ensure ${ALL} --settle 0`]],
  [[`create --host ${HOST} --renew`, 'patch --promote --validating-name a']],
  [[DELETE, `ensure ${ALL} --drop-previous`]],
])('the check can fail: it catches %j', async (lines) => {
  const violations: string[] = [];
  for (const seed of SEEDS.slice(0, 10)) violations.push(...(await simulate(seed, lines)).violations);
  expect(violations).toContainEqual(expect.stringContaining('after a write to'));
});
