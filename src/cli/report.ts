// Runs `status`, and gives its report in the format asked for. Loaded only then.
import { isatty } from 'node:tty';
import { type StatusOptions, status } from '../commands/status.ts';
import { statusAll } from '../commands/status-all.ts';
import { isComplete } from '../inspect/findings.ts';
import type { Diagnosis, Report } from '../inspect/report.ts';
import { diagnosisLines, secretTotals } from '../output/diagnosis.ts';
import { printableJson } from '../output/escape.ts';
import { type Message, messagesOf } from '../output/findings.ts';
import { prometheusLines } from '../output/prometheus.ts';
import { type Invocation, remediesFor } from '../output/remedies.ts';
import { surveyLines } from '../output/survey.ts';
import { surveyRemedies } from '../output/survey-remedies.ts';
import type { Run } from '../rotation/run.ts';
import type { Selection } from '../targets/selection.ts';
import type { Flags } from './flags.ts';
import { selectionOf, statusOptions, surveyOptions } from './options.ts';
import { EXIT, type Result } from './result.ts';

interface Checked {
  diagnosis: Diagnosis;
  messages: Message[];
}

async function checkSecret(run: Run, invocation: Invocation, options: StatusOptions): Promise<Checked> {
  const diagnosis = await status(run, options);
  return { diagnosis, messages: messagesOf(diagnosis.findings, remediesFor(invocation, diagnosis, options.policy)) };
}

export async function reportOne(
  run: Run,
  flags: Flags,
  invocation: Invocation,
  namespace: string,
  selection: Selection,
): Promise<Result> {
  const { diagnosis, messages } = await checkSecret(run, invocation, statusOptions(flags, namespace, selection));
  return resultOf(flags, diagnosis, { ...diagnosis, findings: messages }, () => diagnosisLines(diagnosis, messages));
}

/** One report for the Secrets of all Certificates. */
export async function reportEach(run: Run, flags: Flags, invocation: Invocation, secrets: Flags[]): Promise<Result> {
  const parts: Checked[] = [];
  for (const own of secrets) {
    const namespace = own.namespace ?? '';
    const options = statusOptions(own, namespace, selectionOf(own, namespace));
    parts.push(await checkSecret(run, invocation, options));
  }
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
  return resultOf(flags, { healthy, targets, findings: all.flatMap(({ findings }) => findings) }, json, text);
}

export async function reportAll(run: Run, flags: Flags, invocation: Invocation): Promise<Result> {
  const survey = await statusAll(run, surveyOptions(flags));
  const { healthy, targets, findings } = survey;
  const remedies = surveyRemedies(invocation, survey);
  const colour = isatty(1) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const json = { healthy, targets, findings: messagesOf(findings, remedies) };
  return resultOf(flags, survey, json, () => surveyLines(survey, remedies, colour));
}

function resultOf({ output = 'text' }: Flags, report: Report, json: object, text: () => string[]): Result {
  const formats = { text, json: () => [printableJson(json, 2)], prometheus: () => prometheusLines(report) };
  const verdict = report.healthy ? EXIT.done : EXIT.unhealthy;
  return { exit: isComplete(report.findings) ? verdict : EXIT.failed, output: [`${formats[output]().join('\n')}\n`] };
}
