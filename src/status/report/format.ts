// Formats the reports of a run as --output says: text, JSON or Prometheus metrics.

import { isatty } from 'node:tty';
import type { Workspace } from '../../backends/workspace.ts';
import { escapeControls, pluralize } from '../../common/text.ts';
import { requestsProbes, usesCertificateResources } from '../../options/options.ts';
import { formatJson } from './json.ts';
import { prometheusLines } from './prometheus.ts';
import { formatTotals, levelOf, type TextOptions, wrapText } from './text.ts';
import { overviewText } from './text-overview.ts';
import { namedSecretText } from './text-secret.ts';
import type { Report } from './types.ts';

const MAX_WIDTH = 120;

/** There is one report for each Certificate if the manifests' Certificates name the Secrets, and otherwise just one. */
export function formatReports(workspace: Workspace, reports: Report[]): string {
  const { options, clock } = workspace;
  const perCertificate = usesCertificateResources(options);
  if (options.output === 'json') return `${formatJson(reports, perCertificate)}\n`;
  const lines =
    options.output === 'prometheus'
      ? prometheusLines(reports, clock.now())
      : textLines(reports, perCertificate, textOptionsOf(workspace));
  return `${lines.join('\n')}\n`;
}

function textOptionsOf({ options, usesManifests }: Workspace): TextOptions {
  const isTerminal = isatty(1);
  const width = Math.min((isTerminal && process.stdout.columns) || MAX_WIDTH, MAX_WIDTH);
  return {
    width,
    tableWidth: isTerminal ? width : Number.POSITIVE_INFINITY,
    colour: isTerminal && !process.env.NO_COLOR && process.env.TERM !== 'dumb',
    probed: requestsProbes(options),
    usesManifests,
  };
}

function textLines(reports: Report[], perCertificate: boolean, options: TextOptions): string[] {
  const sections = reports.map((report) => reportLines(report, options));
  if (!perCertificate) return sections.flat();
  if (reports.length === 0) return ['Found no Certificates to check.'];
  const totals = formatTotals(reports.map(({ findings }) => levelOf(findings)));
  return [...sections.flatMap((lines) => [...lines, '']), `Checked ${pluralize(reports.length, 'Secret')}: ${totals}.`];
}

/** If --wait timed out, the last line says so in place of the usual conclusion. */
function reportLines(report: Report, options: TextOptions): string[] {
  const timeout = report.findings.find(({ code }) => code === 'not-ready');
  const lastCheck = { ...report, findings: report.findings.filter((finding) => finding !== timeout) };
  const { lines, conclusion } = report.secret
    ? namedSecretText(lastCheck, report.secret, options)
    : overviewText(lastCheck, options);
  return [...lines, ...wrapText(escapeControls(timeout?.problem ?? conclusion), options.width, '')];
}
