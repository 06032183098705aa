import { isatty } from 'node:tty';
import type { Backend, Context, Result } from '../backends/backend.ts';
import { openBackend } from '../backends/backend.ts';
import { replaceCertificates } from '../certmanager/replace.ts';
import { EXIT } from '../common/failure.ts';
import { printableJson } from '../common/text.ts';
import { checkAll } from '../inspect/check-all.ts';
import { checkSecret, policyOf } from '../inspect/check-secret.ts';
import { isComplete } from '../inspect/findings.ts';
import type { Diagnosis, Report } from '../inspect/report.ts';
import { readsCertificates } from '../options/options.ts';
import { diagnosisLines, secretTotals } from '../output/diagnosis.ts';
import type { Message } from '../output/findings.ts';
import { messagesOf } from '../output/findings.ts';
import { prometheusLines } from '../output/prometheus.ts';
import { remediesFor } from '../output/remedies.ts';
import { surveyLines } from '../output/survey.ts';
import { surveyRemedies } from '../output/survey-remedies.ts';

export async function status(context: Context): Promise<Result> {
  const backend = await openBackend(context);
  if (backend.options.all) return reportAll(backend);
  if (readsCertificates(backend.options)) return reportEach(backend);
  const { diagnosis, messages } = await examine(backend);
  return resultOf(backend, diagnosis, { ...diagnosis, findings: messages }, () => diagnosisLines(diagnosis, messages));
}

async function examine(backend: Backend): Promise<{ diagnosis: Diagnosis; messages: Message[] }> {
  const diagnosis = await checkSecret(backend);
  const remedies = remediesFor(backend.given, diagnosis, policyOf(backend.options));
  return { diagnosis, messages: messagesOf(diagnosis.findings, remedies) };
}

/** One report for the Secrets of all Certificates. */
async function reportEach(backend: Backend): Promise<Result> {
  const parts: { diagnosis: Diagnosis; messages: Message[] }[] = [];
  for (const { options } of await replaceCertificates(backend)) parts.push(await examine({ ...backend, options }));
  const all = parts.map(({ diagnosis }) => diagnosis);
  const healthy = all.every((diagnosis) => diagnosis.healthy);
  const targets = all.flatMap((diagnosis) => diagnosis.targets);
  const json = {
    healthy,
    secrets: all.map(({ secret }) => secret),
    targets,
    findings: parts.flatMap(({ messages }) => messages),
  };
  const unhealthy = all.filter((diagnosis) => !diagnosis.healthy).length;
  const text = (): string[] => [
    ...parts.flatMap(({ diagnosis, messages }) => [...diagnosisLines(diagnosis, messages), '']),
    secretTotals(all.length, unhealthy),
  ];
  return resultOf(backend, { healthy, targets, findings: all.flatMap(({ findings }) => findings) }, json, text);
}

async function reportAll(backend: Backend): Promise<Result> {
  const survey = await checkAll(backend);
  const { healthy, targets, findings } = survey;
  const remedies = surveyRemedies(backend.given, survey);
  const colour = isatty(1) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const json = { healthy, targets, findings: messagesOf(findings, remedies) };
  return resultOf(backend, survey, json, () => surveyLines(survey, remedies, colour));
}

function resultOf(
  { options: { output = 'text' } }: Backend,
  report: Report,
  json: object,
  text: () => string[],
): Result {
  const formats = { text, json: () => [printableJson(json, 2)], prometheus: () => prometheusLines(report) };
  const verdict = report.healthy ? EXIT.done : EXIT.unhealthy;
  return { exit: isComplete(report.findings) ? verdict : EXIT.failed, output: [`${formats[output]().join('\n')}\n`] };
}
