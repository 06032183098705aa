// The table of docs/design.md. A letter is a CA; x and y have expired.

import { expect, test } from 'vitest';
import { DAY, MINUTE } from '../../src/common/time.ts';
import { shortFingerprint } from '../../src/pki/bundle.ts';
import { parseCertificates } from '../../src/pki/certificate.ts';
import { issueCertificate } from '../../src/pki/issue.ts';
import { mergeBundle, otherCasToKeep } from '../../src/targets/merge.ts';
import {
  formatSharedAnnotation,
  parseRevokedCaIds,
  parseSharedAnnotation,
  withRevokedCaIds,
} from '../../src/targets/shared-annotation.ts';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const LETTERS = [...'abcdefghijklmnopqrsxy'];
const pems: Record<string, string> = {};
for (const [index, letter] of LETTERS.entries()) {
  // Each is a minute older than the one before it.
  const start = NOW - index * MINUTE - ('xy'.includes(letter) ? 2 * DAY : 0);
  pems[letter] = (await issueCertificate({ hosts: ['h'], keyType: 'ecdsa-p256', lifetime: DAY }, start)).ca;
}

const bundle = (letters: string) => {
  const pem = [...letters].map((letter) => pems[letter] ?? 'garbage\n').join('');
  return { pem, cas: parseCertificates(pem) };
};
const owners = (record?: Record<string, string>) =>
  record &&
  Object.fromEntries(Object.entries(record).map(([uid, letters]) => [uid, bundle(letters).cas.map(shortFingerprint)]));
function merged(held: string, record: Record<string, string> | undefined, secret: string, now = NOW, more = {}) {
  const entry = { ...bundle(held), owners: owners(record) };
  const source = { ...bundle(secret), uid: 'me', dropped: [], userCas: [], ordered: true, ...more };
  return mergeBundle(entry, source, otherCasToKeep(entry, source, now), now);
}

type Ledger = Record<string, string> | undefined;
test.each<[string, string, Ledger, string, string, Ledger, number]>([
  ['nothing', '', undefined, 'ax', 'ax', undefined, 0],
  ["the Secret's in another order", 'ba', undefined, 'ab', 'ab', undefined, 0],
  ['garbage', '?', undefined, 'a', 'a', undefined, 0],
  ['only an expired CA, though shared', 'x', { other: 'x' }, 'a', 'a', undefined, 0],
  ["none of the Secret's", 'cxb', undefined, 'a', 'acb', { me: 'a' }, 0],
  ["none of the Secret's but an expired one", 'cx', undefined, 'ax', 'axc', { me: 'ax' }, 0],
  ['what the Secret held until a moment ago', 'bc', { me: 'b' }, 'a', 'abc', { me: 'a' }, 0],
  ["another Secret's", 'bc', { other: 'b' }, 'a', 'abc', { other: 'b', me: 'a' }, 0],
  ['all that it needs, shared', 'cxa', { other: 'cx' }, 'ay', 'cxa', { other: 'cx' }, 0],
  ['an earlier CA, shared', 'cxb', { other: 'cx' }, 'ab', 'abc', { other: 'c', me: 'ab' }, 0],
  ['a CA that has left the Secret, shared', 'abc', { me: 'ab' }, 'a', 'ac', { me: 'a' }, 1],
  ['one that another Secret put there too', 'ab', { me: 'ab', other: 'b' }, 'a', 'ab', { me: 'ab', other: 'b' }, 0],
  ["no unexpired CA of anyone else's any more", 'bx', { me: 'b' }, 'ab', 'ab', undefined, 0],
  ["a CA of the Secret's, not shared", 'bcd', undefined, 'ab', 'ab', undefined, 2],
  ["one that is newer than the Secret's", 'abc', undefined, 'b', 'ba', { me: 'b' }, 1],
  ['the same, which that Secret put there', 'ab', { me: 'ab' }, 'cb', 'cba', { me: 'cb' }, 0],
  ['16 others', 'bcdefghijklmnopq', undefined, 'a', 'abcdefghijklmnopq', { me: 'a' }, 0],
  ['17 others, the oldest first', 'rbcdefghijklmnopq', undefined, 'a', 'abcdefghijklmnopq', { me: 'a' }, 1],
])('an entry with %s', (_name, held, record, secret, expected, expectedRecord, removed) => {
  const result = merged(held, record, secret);
  expect([result.pem, result.owners, result.removed.length]).toEqual([
    bundle(expected).pem,
    owners(expectedRecord),
    removed,
  ]);
  expect(merged(expected, expectedRecord, secret)).toMatchObject({ pem: result.pem, owners: result.owners });
});

test.each([
  [0, 'ab'],
  [1, 'a'],
])('%i ms after its end, a CA of another leaves %s', (late, expected) => {
  expect(merged('b', undefined, 'a', NOW - 6 * MINUTE + DAY + late).pem).toBe(bundle(expected).pem);
});

test("an older CA stays beside the user's own CA, because the Secret may have been recreated", () => {
  const userCas = bundle('a').cas.map(shortFingerprint);
  expect(merged('ab', undefined, 'a', NOW, { userCas }).pem).toBe(bundle('ab').pem);
});

test("a Secret's bundle with no last line break does not run into the next", () => {
  expect(merged('b', undefined, 'a', NOW, { pem: pems.a.trimEnd() }).pem).toBe(bundle('ab').pem);
});

test.each([
  ['ab', 'a', 'a'],
  ['ba', 'a', 'a'],
  ['ba', 'b', 'ba'],
])("of %s, another tool's Secret with %s leaves %s, by their dates", (held, secret, expected) => {
  expect(merged(held, undefined, secret, NOW, { ordered: false }).pem).toBe(bundle(expected).pem);
});

test.each<[string, Ledger]>([
  ['ab', undefined],
  ['ba', { before: 'ba' }],
])('a CA that is recorded as dropped leaves %s, whoever put it there', (held, record) => {
  expect(merged(held, record, 'b', NOW, { dropped: bundle('a').cas.map(shortFingerprint) }).pem).toBe(bundle('b').pem);
});

const sharingOf = (text: string | undefined) =>
  parseSharedAnnotation(
    { kind: 'APIService', metadata: { name: 'a', annotations: { 'webhook-certgen/shared': text } } },
    ['e0', 'e1', 'e2', 'e3'],
  );

test('the record groups entries, and reads back', () => {
  const entries = [{ u: ['1'] }, undefined, { u: ['1'] }, {}].map((owners, index) => ({ name: `e${index}`, owners }));
  const text = formatSharedAnnotation(entries, []);
  expect(text).toBe('[{"entries":["e0","e2"],"secrets":{"u":["1"]}},{"entries":["e3"],"secrets":{}}]');
  expect(entries.map(({ name }) => ({ name, owners: sharingOf(text)(name) }))).toEqual(entries);
});

test.each(['[{"entries":["e"', '{}', 'true'])('the damaged record %s takes no trust away', (text) => {
  expect(sharingOf(text)('e')).toEqual({});
});

test('the record of revoked CAs reads back, and makes no entry shared', () => {
  const text = formatSharedAnnotation([{ name: 'e0', owners: undefined }], ['1', '2']);
  const target = { metadata: { annotations: { 'webhook-certgen/shared': text } } };
  expect([text, parseRevokedCaIds(target), sharingOf(text)('e0')]).toEqual([
    '[{"revoked":["1","2"]}]',
    ['1', '2'],
    undefined,
  ]);
});

test('a full record of revoked CAs forgets the oldest, and then stays as it is', () => {
  const ids = (prefix: string, count: number) => Array.from({ length: count }, (_, index) => prefix + index);
  const record = withRevokedCaIds(ids('old', 64), ['old0', ...ids('new', 2)]);
  expect([record.length, record[0], record.slice(-3)]).toEqual([64, 'old3', ['old0', 'new0', 'new1']]);
  expect(withRevokedCaIds(record, ['old0', ...ids('new', 2)])).toBe(record);
});

test('the record forgets a Secret once none of its CAs is left in the entry', () => {
  expect(merged('bx', { other: 'b', gone: 'x' }, 'a').owners).toEqual(owners({ other: 'b', me: 'a' }));
});

test('a target with nothing to record has no annotation', () => {
  expect(formatSharedAnnotation([{ name: 'e0', owners: undefined }], [])).toBeUndefined();
});
