import { expect, test } from 'vitest';
import { normalizeArguments, parse } from '../../src/cli/parse.ts';
import { isFailure } from '../../src/common/failure.ts';
import { FLAGS, FLAGS_BY_COMMAND } from '../../src/options/flags.ts';
import { flagSpelling } from '../../src/options/options.ts';
import { cli, commandOf, fails, words } from '../support/cli.ts';

/** Returns the message of the usage error that the command line causes, or undefined if it is accepted. */
function usageError(line: string): string | undefined {
  try {
    parse(normalizeArguments(words(line)));
    return undefined;
  } catch (error) {
    if (!isFailure(error, 'usage')) throw error;
    return error.message;
  }
}

test('create -host=a exits with 2 and prints no help', async () => {
  const { stdout } = await fails(cli(words('create -host=a --secret-name s')), 2, 'Did you mean --host?');
  expect(stdout).toBe('');
});

test.each(['create', 'status', 'manifests'] as const)('every long flag of %s is refused with one dash', (command) => {
  for (const name of FLAGS_BY_COMMAND[command].filter((candidate) => FLAGS[candidate].help)) {
    const flag = flagSpelling(name);
    const typo = flag.slice(1);
    const lines = [`${command} ${typo}`, `${command} ${typo}=value`, `${typo} value ${command}`];
    for (const line of lines)
      expect(usageError(line)).toBe(`${typo} is not a flag of "${command}". Did you mean ${flag}?`);
  }
});

test.each([
  ['create -hosts=a', '-hosts is not a flag of "create". Did you mean --host?'],
  ['create -hosts a', '-hosts is not a flag of "create". Did you mean --host?'],
  ['create -help', '-help is not a flag of "create". Did you mean --help?'],
  ['-help', '-help is not a flag. Did you mean --help?'],
  ['-version', '-version is not a flag. Did you mean --version?'],
  ['create -namespace x', '-namespace is not a flag of "create". Did you mean --namespace?'],
  ['create -namespaces=x', '-namespaces is not a flag of "create". Did you mean --namespace?'],
  ['create -namspace x', '-namspace is not a flag of "create". Did you mean --namespace?'],
  ['create -filenames=x', '-filenames is not a flag of "create". Did you mean --filename?'],
  ['status -outpt json', '-outpt is not a flag of "status". Did you mean --output?'],
  ['status -Ahost=a', '-host is not a flag of "status". Did you mean --host?'],
  ['patch -host=a', '-host is not a flag of "patch".'],
  ['create -happ.example.svc', '-h... is not a flag of "create". A long flag starts with two dashes.'],
  ['create -h app.example.svc', '-h prints the help, and takes no value. Did you mean --host?'],
  ['create -h=app.example.svc', '-h prints the help, and takes no value. Did you mean --host?'],
  ['create --help=me', '--help prints the help, and takes no value. Remove the value.'],
  ['create -x', '-x is not a flag of "create".'],
  ['create -nfoo bar', expect.stringContaining('Unexpected argument "bar".')],
  ['create -1', expect.stringContaining('Unexpected argument "-1".')],
  ['creat -host=a', expect.stringContaining('"creat" is not a command.')],
])('"%s" is a usage error', (line, message) => expect(usageError(line)).toEqual(message));

test.each([
  'create -token=hunter2',
  'create -token hunter2',
  '-token hunter2 create',
  '--token hunter2 create',
  '-t hunter2 create',
  'create -phunter2',
  'create -phunter2==',
  'create -hhunter2',
  'create -nonce=hunter2',
  'create -file=hunter2',
  'status -oidc-token=hunter2',
])('the error for "%s" does not quote the value', (line) => {
  expect(usageError(line)).toContain('is not a flag');
  expect(usageError(line)).not.toContain('hunter2');
});

test.each<[string, object]>([
  ['create -nfoo', { namespace: 'foo' }],
  ['create -n=foo', { namespace: 'foo' }],
  ['create -n namespace', { namespace: 'namespace' }],
  ['-namazon create', { namespace: 'amazon' }],
  ['status -ojson', { output: 'json' }],
  ['status -Ao json', { all: true, output: 'json' }],
  ['status -Aojson', { all: true, output: 'json' }],
  ['status -Ao=json', { all: true, output: 'json' }],
  ['status -Afalse', { all: false }],
  ['ensure -f-', { filename: ['-'] }],
  ['ensure -fenv=prod.yaml -filename.yaml', { filename: ['env=prod.yaml', 'ilename.yaml'] }],
  ['create --kubeconfig -host', { kubeconfig: '-host' }],
  ['create --help=false --host a', { host: ['a'] }],
])('"%s" is read as %j', (line, options) => expect(commandOf(words(line)).options).toMatchObject(options));

test.each([
  '-h',
  '-h create',
  'create -h',
  'create -h --host a',
  'create --help=true',
  'status -Ah',
  'help create',
  'help --log-format=text',
])('"%s" prints the help', (line) => expect(parse(normalizeArguments(words(line)))).toContain('Usage:'));

test.each([
  ['patch --validating-webhook-name=a', '--validating-name'],
  ['patch --mutating-webhook-name a', '--mutating-name'],
  ['patch -mutating-webhook-name a', '--mutating-name'],
  ['patch --validating-webhook-configuration-name a', '--validating-name'],
  ['patch --failure-policy Fail', '--patch-failure-policy'],
  ['patch --crd-groups a', '--crd-api-groups'],
  ['patch --drop-previous-afer 1h', '--drop-previous-after'],
  ['create --kube-context a', '--context'],
  ['create --secret a', 'one of --ca-secret, --secret-name, --secret-type'],
])('"%s" suggests %s', (line, flags) => expect(usageError(line)).toContain(`Did you mean ${flags}?`));

test.each(['create --validating-webhook-name a', 'create --tls-server-name a'])('"%s" suggests nothing', (line) => {
  expect(usageError(line)).toMatch(/is not a flag of "create"\.$/);
});
