import fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY } from '../../src/common/time.ts';
import { issueCertificate } from '../../src/pki/issue.ts';
import { whyUnusable } from '../../src/secret/checks.ts';
import { replaceCertificate } from '../../src/secret/edit.ts';
import { conflictingKey } from '../../src/secret/layout.ts';
import { planSecret } from '../../src/secret/plan.ts';
import { parseSecret, unmanagedCopiesWarning, withOccupiedKeys } from '../../src/secret/state.ts';
import { secret } from '../support/objects.ts';
import { foreignValues, goValues, makeCa, makeServer, openssl } from '../support/openssl.ts';
import { madeOf, SEEDED } from '../support/property.ts';

const NONE = { ca: [], cert: [], key: [] };
const TIME = { now: Date.now, authoritative: true };
const go = goValues(['a']);
const foreign = foreignValues(['a']);
const annotated = (layout: string) => ({ 'webhook-certgen/layout': layout });
const stateOf = (values: object, annotations = {}, asked = {}) =>
  parseSecret(secret('app', values as never, { metadata: { annotations } }), { ...NONE, ...asked });

const nameless = makeServer(undefined, ['a'], '/');
test.each([
  ['our annotation', foreign, annotated('{"version":1}'), 'webhook-certgen'],
  ['our annotation, damaged', foreign, annotated('{'), 'webhook-certgen'],
  ['a later format', go, annotated('{"version":3}'), 'newer-release'],
  ["the Go tool's subjects", go, {}, 'kube-webhook-certgen'],
  ["those, under cert-manager's annotation", go, { 'cert-manager.io/certificate-name': 'x' }, 'foreign'],
  ['a CA called O=nil over a leaf that is not', goValues(['a'], ['/O=nil', '/O=other']), {}, 'foreign'],
  [
    'a self-signed leaf with no subject',
    { 'ca.crt': nameless.cert, 'tls.crt': nameless.cert, 'tls.key': nameless.key },
    {},
    'foreign',
  ],
  ["only the Go tool's CA", { ca: go.ca }, {}, 'kube-webhook-certgen'],
  ["only the Go tool's leaf", { cert: go.cert }, {}, 'kube-webhook-certgen'],
  ['the subjects of its older releases', goValues(['a'], ['/O=nil', '/O=nil']), {}, 'kube-webhook-certgen'],
  ['the empty subjects of its first releases', goValues(['a'], ['/', '/']), {}, 'kube-webhook-certgen'],
  ['equal subjects of another tool', goValues(['a'], ['/O=x', '/O=x']), {}, 'foreign'],
  ['only a key', { anything: go.key }, {}, 'foreign'],
  ['only an encrypted key', { key: openssl(['pkcs8', '-topk8', '-passout', 'pass:x'], go.key) }, {}, 'foreign'],
  ['only a certificate behind a byte order mark', { cert: `\ufeff${foreign['tls.crt']}` }, {}, 'foreign'],
  ['only a password', { password: 'x', cert: '' }, {}, 'placeholder'],
  ['only blanks', { ca: '\n', cert: ' \t\r\n', key: '' }, {}, 'placeholder'],
  ...['ca', 'cert', 'key', 'tls.key', 'next.key'].map((key) => [
    `a password under ${key}`,
    { [key]: 'x' },
    {},
    'foreign',
  ]),
])('a Secret with %s', (_name, values, annotations, origin) =>
  expect(stateOf(values, annotations).origin).toBe(origin),
);

const signer = makeCa();
test.each([
  ['keys of any name', { root: go.ca, a: go.cert, b: go.key, c: foreign['tls.key'] }, {}, {}, [['root'], ['a'], ['b']]],
  [
    "a CA's own key beside the pair",
    { 'ca.crt': signer.cert, 'ca.key': signer.key, x: go.cert, y: go.key },
    {},
    {},
    [['ca.crt'], ['x'], ['y']],
  ],
  [
    'copies under the usual names',
    { ...go, 'tls.crt': go.cert, backup: go.cert },
    {},
    {},
    [['ca'], ['tls.crt', 'cert'], ['key']],
  ],
  ['blanks', { 'tls.crt': '', 'tls.key': '' }, {}, {}, [['ca'], ['tls.crt'], ['tls.key']]],
  ['flags for keys that are not there yet', go, {}, { cert: ['c'] }, [['ca'], ['cert', 'c'], ['key']]],
  [
    'a record, which another pair does not beat',
    { ...foreign, ...go },
    annotated('{"ca":["ca"],"cert":["cert"],"key":["key"]}'),
    {},
    [['ca'], ['cert'], ['key']],
  ],
  [
    'a staged pair, whose live pair is broken',
    { ca: go.ca, 'next.crt': go.cert, 'next.key': go.key },
    {},
    {},
    [['ca'], ['cert'], ['key']],
  ],
  [
    'a staged certificate beside its key',
    { ca: go.ca, 'next.crt': go.cert, a: go.key },
    {},
    {},
    [['ca'], ['cert'], ['key']],
  ],
  [
    'a staged key beside its certificate',
    { ca: go.ca, a: go.cert, 'next.key': go.key },
    {},
    {},
    [['ca'], ['cert'], ['key']],
  ],
  ['a combined PEM file', { ca: go.ca, both: go.cert + go.key }, {}, {}, [['ca'], ['cert'], ['key']]],
  [
    'a flag beside a broken pair under the usual names',
    { cert: go.cert },
    {},
    { cert: ['c'] },
    [['ca'], ['cert', 'c'], ['key']],
  ],
  ['a record with a path for a name', go, annotated('{"cert":["../x"]}'), {}, [['ca'], ['cert'], ['key']]],
])('the layout of %s', (_name, values, annotations, asked, layout) => {
  expect(Object.values(stateOf(values, annotations, asked).layout)).toEqual(layout);
});

test.each([
  ['is empty', {}, [['ca.crt'], ['tls.crt'], ['tls.key']]],
  ["has the Go tool's keys", go, [['ca'], ['cert', 'tls.crt'], ['key', 'tls.key']]],
])(
  'a Secret of the type kubernetes.io/tls that %s gets the keys that the API server requires',
  (_name, values, layout) => {
    expect(Object.values(parseSecret(secret('app', values, { type: 'kubernetes.io/tls' })).layout)).toEqual(layout);
  },
);

test('a blank Secret is no placeholder if a flag names a key that holds a password', () => {
  expect(stateOf({ key: '', mine: 'x' }, {}, { key: ['key', 'mine'] }).origin).toBe('foreign');
});

test.each([
  ['our Secret', { 'next.key': 'x' }, annotated('{}'), true],
  ['our Secret', { 'next.key': '', 'next.crt': '' }, annotated('{}'), false],
  ["another tool's Secret", { 'next.key': 'x' }, {}, false],
])('%s with %j (%j) has a staged pair: %s', (_name, values, annotations, isStaged) => {
  expect(stateOf({ ...foreign, ...values }, annotations).staged !== undefined).toBe(isStaged);
});

test.each([
  ['its private key', foreign['tls.key'], true],
  ['an earlier pair for its host', go.cert + go.key, true],
  ['only an earlier certificate for its host', go.cert, false],
  ['a pair for another host', Object.values(makeServer(undefined, ['b'])).join(''), false],
  ['a password', 'x', false],
])('whether a key with %s is a copy that renewals would leave behind', (_name, extra, isCopy) => {
  expect(unmanagedCopiesWarning(stateOf({ ...foreign, extra })) !== undefined).toBe(isCopy);
});

const RECORD = annotated('{"ca":["ca"],"cert":["cert"],"key":["key"]}');
test.each([
  ["beside the Go tool's pair", { ...go, mine: 'x' }, {}, ['key'], ['mine']],
  ['beside our pair', { ...go, mine: 'x' }, RECORD, ['key'], ['mine']],
  ['beside our pair, whose key is blank', { ...go, key: '', mine: 'x' }, RECORD, ['key'], ['mine']],
  ['that is blank', { ...go, mine: ' ' }, RECORD, ['key', 'mine'], []],
  ['that is a copy', { ...go, mine: go.key }, RECORD, ['key', 'mine'], []],
  ['that leaves a password under "key" alone', { key: 'x' }, {}, ['mine'], []],
])('a key that a flag names, %s', (_name, values, annotations, written, taken) => {
  const state = stateOf(values, annotations, { key: ['mine'] });
  expect([state.layout.key, state.occupiedKeys.key]).toEqual([written, taken]);
});

test('any values give a decision or a named error, and a repair makes them usable and loses no key', async () => {
  const fresh = await issueCertificate({ hosts: ['a'], keyType: 'ecdsa-p256', lifetime: DAY }, Date.now());
  const pems = [...Object.values(go), ...Object.values(foreign)];
  const names = fc.constantFrom(
    'ca',
    'cert',
    'key',
    'ca.crt',
    'tls.crt',
    'tls.key',
    'next.crt',
    'next.key',
    'x',
    '__proto__',
    'constructor',
  );
  const flipped = fc
    .tuple(fc.constantFrom(...pems), fc.nat(400))
    .map(([pem, at]) => `${pem.slice(0, at)}A${pem.slice(at + 1)}`);
  const values = fc.dictionary(names, fc.oneof(fc.constantFrom('', ...pems), flipped, madeOf(pems, 3)), { maxKeys: 6 });
  const record = fc.oneof(
    fc.json(),
    fc
      .record({
        ca: fc.array(names, { maxLength: 2 }),
        cert: fc.array(names, { maxLength: 2 }),
        key: fc.array(names, { maxLength: 1 }),
      })
      .map((layout) => JSON.stringify(layout)),
  );
  let repairs = 0;
  await fc.assert(
    fc.asyncProperty(values, fc.option(record), async (data, annotation) => {
      const state = stateOf(data, annotation === null ? {} : annotated(annotation));
      if (
        conflictingKey(withOccupiedKeys(state).layout) ||
        planSecret(state, { hosts: ['a'] }, TIME).step !== 'replace'
      )
        return;
      repairs++;
      const after = parseSecret(replaceCertificate(state, fresh, Date.now()), NONE);
      expect(whyUnusable(after.live, after.bundle, TIME)).toBeUndefined();
      const managed = [...Object.values(state.layout).flat(), 'next.crt', 'next.key'];
      for (const [name, value] of state.values) if (!managed.includes(name)) expect(after.values.get(name)).toBe(value);
    }),
    SEEDED,
  );
  expect(repairs).toBeGreaterThan(SEEDED.numRuns / 2);
});
