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
const [MINUTE, HOUR, DAY, YEAR] = [60, 3600, 86_400, 365 * 86_400];
/** Returns the series of a certificate that has `timeLeft` in minute 10. */
const expiring = (lifetime: number, timeLeft: number) => ({
  [`entry_certificate_expiry_timestamp_seconds${ENTRY}`]: `${timeLeft + 10 * MINUTE}x60`,
  [`entry_certificate_lifetime_seconds${ENTRY}`]: `${lifetime}x60`,
});
const entryError = (code: string) => ({
  [`entry_error{host="hook.app.svc",failure_policy="Fail",code="${code}"}`]: '1x60',
});
const rejections = (type: string, values: string) => ({
  [`apiserver_admission_webhook_rejection_count{name="a",error_type="${type}"}`]: values,
});
/** The lifetime of each certificate, and the time that it has left when a healthy operator renews it. */
const LATE_RENEWALS = {
  OLM: [2 * YEAR, DAY],
  ECK: [YEAR, DAY],
  CloudNativePG: [90 * DAY, 7 * DAY],
  "Kyverno's CA": [YEAR, 15 * DAY],
  '--validity 365d --renew-before 30d': [YEAR, 30 * DAY],
};
const problem = (code: string, value = 1) => ({ [`problem{secret="app/tls",code="${code}"}`]: `${value}x60` });

const CASES: Case[] = [
  ['WebhookUnhealthy', entryError('bundle-missing'), 5],
  ['WebhookUnhealthy', entryError('expires-soon'), undefined],
  ['WebhookUnhealthy', expiring(YEAR, 12 * HOUR), 15],
  ['WebhookUnhealthy', expiring(DAY, DAY / 10), 15],
  ...Object.values(LATE_RENEWALS).map(
    ([lifetime, left]): Case => ['WebhookUnhealthy', expiring(lifetime, left), undefined],
  ),
  ['WebhookCertificateExpiresSoon', expiring(YEAR, 14 * DAY), 15],
  ['WebhookCertificateExpiresSoon', expiring(90 * DAY, 9 * DAY), 15],
  ['WebhookCertificateExpiresSoon', expiring(...LATE_RENEWALS["Kyverno's CA"]), undefined],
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
  ['WebhookCallsFailing', rejections('calling_webhook_error', '0+1x60'), 15],
  ['WebhookCallsFailing', rejections('calling_webhook_error', '0+1x11 11x50'), 15],
  ['WebhookCallsFailing', rejections('calling_webhook_error', '0+1x9 9x50'), undefined],
  ['WebhookCallsFailing', rejections('no_error', '0+1x60'), undefined],
  ['WebhookCallsFailing', { 'apiserver_admission_webhook_fail_open_count{name="a"}': '0+1x60' }, 15],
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
        input_series: Object.entries(series).map(([name, values]) => ({
          series: name.startsWith('apiserver') ? name : `webhook_certgen_${name}`,
          values,
        })),
        promql_expr_test:
          firesAt === undefined
            ? [15, 20, 60].map((minute) => firing(minute, 0))
            : [firing(firesAt - 1, 0), firing(firesAt, 1)],
      },
    ];
    const file = scratchFile('test.yaml', JSON.stringify({ rule_files: [await ruleFile()], tests }));
    expect(await output(findTool('promtool') as string, ['test', 'rules', file])).toContain('SUCCESS');
  });

  test('are all covered by those cases, and each one says what to run', async () => {
    const rules = parse(readFileSync(await ruleFile(), 'utf8')).groups.flatMap((group) => group.rules);
    expect(rules.map(({ alert }) => alert)).toEqual([...new Set(CASES.map(([alert]) => alert))]);
    for (const { annotations, labels } of rules) {
      expect(annotations.description).toMatch(/^Run "(kubectl|webhook-certgen) /);
      expect(labels).toHaveProperty('namespace');
    }
  });

  test('keep paging when the certificate expires', async () => {
    const series = { ...expiring(YEAR, 10 * MINUTE), 'entry_error{host="hook.app.svc",code="expired"}': '_x21 1x40' };
    const input_series = Object.entries(series).map(([name, values]) => ({
      series: `webhook_certgen_${name}`,
      values,
    }));
    const promql_expr_test = Array.from({ length: 20 }, (_, index) => ({
      expr: 'group(ALERTS{alertname="WebhookUnhealthy",alertstate="firing"})',
      eval_time: `${15 + index}m`,
      exp_samples: [{ labels: '{}', value: 1 }],
    }));
    const tests = [{ interval: '1m', input_series, promql_expr_test }];
    const file = scratchFile('test.yaml', JSON.stringify({ rule_files: [await ruleFile()], tests }));
    expect(await output(findTool('promtool') as string, ['test', 'rules', file])).toContain('SUCCESS');
  });

  test.each([
    ['entry_error{host="hook.app.svc",code="expired"}', 'code="expired",namespace="app"'],
    ['entry_error{host="hook.example.com",code="expired"}', 'code="expired",namespace="webhook-status"'],
    ['problem{secret="app/tls",code="pass-failed"}', 'code="pass-failed",namespace="app"'],
  ])('give %s the labels %s', async (series, labels) => {
    const check = { expr: `count(ALERTS{${labels}})`, eval_time: '1m', exp_samples: [{ labels: '{}', value: 1 }] };
    const input_series = [{ series: `webhook_certgen_${series}`, values: '1x5' }];
    const tests = [{ interval: '1m', input_series, promql_expr_test: [check] }];
    const file = scratchFile('test.yaml', JSON.stringify({ rule_files: [await ruleFile()], tests }));
    expect(await output(findTool('promtool') as string, ['test', 'rules', file])).toContain('SUCCESS');
  });
});
