// Each alert rule on both sides of its threshold, with `promtool test rules`.

import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { PROBLEM_KINDS } from '../../src/rotation/index.ts';
import { ruleFile } from '../support/alerts.ts';
import { output, scratchFile } from '../support/process.ts';
import { findTool, lacking } from '../support/tools.ts';

/** Each case has the series, with one value a minute, and the first minute in which the alert fires, if it ever does. */
type Case = [alert: string, series: Record<string, string>, firesAt: number | undefined];

const ENTRY = '{host="hook.app.svc",failure_policy="Fail"}';
const expiring = (expiry: number) => ({
  [`entry_expiry_timestamp_seconds${ENTRY}`]: `${expiry}x60`,
  [`entry_lifetime_seconds${ENTRY}`]: '100000x60',
});
const problem = (code: string, value = 1) => ({ [`problem{secret="app/tls",code="${code}"}`]: `${value}x60` });

const CASES: Case[] = [
  ['WebhookUnhealthy', { [`entry_healthy${ENTRY}`]: '0x60' }, 5],
  ['WebhookUnhealthy', { [`entry_healthy${ENTRY}`]: '1x60' }, undefined],
  // 15% of the lifetime is left after exactly 10 minutes.
  ['WebhookCertificateExpiresSoon', expiring(15_600), 16],
  ['WebhookCertificateExpiresSoon', expiring(18_600), undefined],
  ['WebhookRenewalOverdue', { 'entry_finding{host="a",code="renewal-overdue"}': '1x60' }, 5],
  ['WebhookRenewalOverdue', { 'entry_finding{host="a",code="extra-ca"}': '1x60' }, undefined],
  ['WebhookStatusIncomplete', { complete: '0x60' }, 15],
  ['WebhookStatusIncomplete', { complete: '1x60' }, undefined],
  ['WebhookStatusStale', { last_check_timestamp_seconds: '0x60' }, 21],
  ['WebhookStatusStale', { last_check_timestamp_seconds: '0+60x9 stale' }, 20],
  ['WebhookStatusStale', { last_check_timestamp_seconds: '0+60x60' }, undefined],
  ...Object.entries(PROBLEM_KINDS).flatMap(([code, { isSevere }]): Case[] => [
    ['WebhookCertgenFailing', problem(code), isSevere ? 10 : undefined],
    ['WebhookCertgenProblem', problem(code), isSevere ? undefined : 30],
  ]),
  ['WebhookCertgenFailing', problem('pass-failed', 0), undefined],
  ['WebhookCertgenProblem', problem('other-writer', 0), undefined],
  ['WebhookCertgenStopped', { 'passes_total{secret="app/tls",pod="a"}': '1+1x9 stale' }, 25],
  [
    'WebhookCertgenStopped',
    {
      'passes_total{secret="app/tls",pod="a"}': '1+1x9 stale',
      'passes_total{secret="app/tls",pod="b"}': '_x10 1+1x50',
    },
    undefined,
  ],
];

describe.skipIf(lacking('promtool'))('the alert rules', () => {
  test.each(CASES)('%s with %j first fires in minute %s', async (alert, series, firesAt) => {
    const expr = `count(ALERTS{alertname="${alert}",alertstate="firing"})`;
    const firing = (minute: number, count: number) => ({
      expr,
      eval_time: `${minute}m`,
      exp_samples: count ? [{ labels: '{}', value: count }] : [],
    });
    const tests = [
      {
        interval: '1m',
        input_series: Object.entries(series).map(([name, values]) => ({ series: `webhook_certgen_${name}`, values })),
        promql_expr_test: firesAt === undefined ? [firing(60, 0)] : [firing(firesAt - 1, 0), firing(firesAt, 1)],
      },
    ];
    const file = scratchFile('test.yaml', JSON.stringify({ rule_files: [await ruleFile()], tests }));
    expect(await output(findTool('promtool') as string, ['test', 'rules', file])).toContain('SUCCESS');
  });

  test('are all covered by those cases, and each one says what to run', async () => {
    const rules = parse(readFileSync(await ruleFile(), 'utf8')).groups.flatMap((group) => group.rules);
    expect(rules.map(({ alert }) => alert)).toEqual([...new Set(CASES.map(([alert]) => alert))]);
    for (const { annotations } of rules) expect(annotations.description).toMatch(/^Run "(kubectl|webhook-certgen) /);
  });
});
