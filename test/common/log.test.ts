import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fails, succeeds, words } from '../support/cli.ts';
import { runInProcess } from '../support/in-process.ts';
import { ROOT } from '../support/tools.ts';

// Changing the failure policy makes the run log a warning as well as its info lines.
const ENSURE = `ensure -n example --secret-name tls --patch-failure-policy=Ignore -f ${join(ROOT, 'manifests/validating-webhook.yaml')}`;

test('elsewhere every line is JSON, and nothing else is', async () => {
  const { stderr, logs } = await succeeds(runInProcess(words(ENSURE)));
  expect(logs).toHaveLength(stderr.trimEnd().split('\n').length);
  for (const line of logs)
    expect(line).toMatchObject({
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      level: /^(info|warning)$/.exec(line.level)?.[0],
      msg: expect.any(String),
    });
});

test.each([
  ['info', ['info', 'warning']],
  ['WARN', ['warning']],
  ['warning', ['warning']],
  ['error', []],
])('--log-level %s shows %j', async (level, levels) => {
  const { logs } = await succeeds(runInProcess(words(`${ENSURE} --log-level ${level} --log-format json`)));
  expect([...new Set(logs.map((line) => line.level))]).toEqual(levels);
});

test.each(['fatal', 'panic'])('--log-level %s still says why a run failed', (level) =>
  fails(runInProcess(words(`create --log-level ${level}`)), 2, 'required'),
);

test("a user's text cannot forge a line or steer the terminal", async () => {
  const { stderr } = await runInProcess([
    ...words('ensure -n a --secret-name a --log-format text -f'),
    'a\nError: b\x1b[2J',
  ]);
  expect(stderr).toBe('Error: Cannot read a\\u000aError: b\\u001b[2J: there is no such file. Check the path.\n');
});
