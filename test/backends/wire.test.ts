import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fromWire, toWire } from '../../src/backends/cluster/wire.ts';
import { SEEDED } from '../support/property.ts';

test('64-bit integers go back as they came, among any other JSON', () =>
  fc.assert(
    fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n), fc.jsonValue(), fc.string(), (number, other, text) => {
      const json = `{"a":[${number},${JSON.stringify(other)}],"b":${JSON.stringify(`${text}:${number},`)},"c":${number}}`;
      expect(toWire(fromWire(json))).toBe(json);
    }),
    SEEDED,
  ));

test('a reply of some megabytes in one string is read', () => {
  const json = JSON.stringify({ a: '\\"1234567890123456'.repeat(200_000) });
  expect(toWire(fromWire(json)) === json).toBe(true);
});
