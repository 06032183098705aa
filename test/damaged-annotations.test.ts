// People and tools edit annotations. Whatever a field holds, a run must end with a result or with a clear error.

import { expect, test } from 'vitest';
import { Failure } from '../src/common/failure.ts';
import { ALL, HOST, World } from './support/model.ts';
import { makeCa } from './support/openssl.ts';
import { caSecret } from './support/own-ca.ts';

const DAY = 86_400_000;
const BAD_VALUES = [undefined, null, 'text', -1, 1e300, [7], { key: 7 }, '+275760-09-13T00:00:00.000Z'];
const root = makeCa('/CN=Root', undefined, 5000);

/** Returns copies of a JSON value, in each of which one part has been replaced. */
function damagedCopies(value): unknown[] {
  if (typeof value !== 'object' || Array.isArray(value)) return BAD_VALUES;
  const nested = Object.keys(value).flatMap((key) =>
    damagedCopies(value[key]).map((damaged) => ({ ...value, [key]: damaged })),
  );
  return [...BAD_VALUES, ...nested];
}

/** Returns a cluster in which a recreated Secret and a renewal have left their records. */
async function renewedWorld(flags: string): Promise<World> {
  const world = new World();
  world.served = 'absent';
  world.put(caSecret('app', root));
  await world.run(`ensure ${ALL} --validity 90d ${flags}`);
  world.objects.delete('tls');
  await world.run(`ensure ${ALL} --validity 90d ${flags}`);
  await world.run(`ensure ${ALL} --renew ${flags}`);
  world.now += 70 * DAY;
  world.served = '';
  return world;
}

test.each(['', '--ca-secret ca'])('no damaged field crashes a run on a Secret made with "%s"', async (flags) => {
  const world = await renewedWorld(flags);
  const { now } = world;
  const intact = new Map(world.objects);
  const cases = ['tls', 'a'].flatMap((name) =>
    Object.entries(intact.get(name).metadata.annotations ?? {}).flatMap(([key, text]) =>
      damagedCopies(JSON.parse(text)).map((value) => ({ name, key, text: JSON.stringify(value) ?? '' })),
    ),
  );
  expect(cases.length).toBeGreaterThan(100);

  const crashes: string[] = [];
  for (const { name, key, text } of cases) {
    for (const line of new Set([`ensure ${ALL} ${flags}`.trim(), `ensure ${ALL}`, `create --host ${HOST}`])) {
      world.now = now;
      for (const [each, object] of intact) world.objects.set(each, object);
      const { metadata, ...rest } = intact.get(name);
      world.put({ ...rest, metadata: { ...metadata, annotations: { ...metadata.annotations, [key]: text } } });
      await world.run(line).catch((error) => error instanceof Failure || crashes.push(`${line}, ${text}: ${error}`));
    }
  }
  expect(crashes).toEqual([]);
});
